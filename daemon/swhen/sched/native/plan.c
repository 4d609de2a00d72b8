/* When and where backfill expects a job to start. See `_plan` in ../reference/rollout.py. */
#include <string.h>

#include "rollout.h"

#define FIRST_BATCH 30

/*
 * Closes the nodes that are held at any point of a run from `time`. Returns when the first such
 * hold on the job's partition ends.
 */
Int close_held_nodes(RollOut *self, const Entry *entry, Int time, Int limit)
{
	const Problem *problem = self->problem;
	const uint8_t *partition = mask_of(self, entry->partition);
	Int later = NEVER;

	for (Int index = 0; index < problem->holds.rows; index++) {
		const Hold *hold = ROW(Hold, problem->holds, index);

		if (hold->begins > time + limit || hold->until <= time ||
		    (hold->owner < 0 && hold->owner == entry->reservation))
			continue;
		for (Int at = hold->first_node; at < hold->end_node; at++) {
			Int node = problem->held_nodes.cells[at];

			self->held_until.cells[node] = NEVER;
			later = partition[node] ? min(later, hold->until) : later;
		}
	}
	return later;
}

static bool is_on_open_nodes(const RollOut *self, const Entry *entry, const Run *run)
{
	for (Int at = run->first_part; at < run->end_part; at++) {
		Int node = ROW(Part, self->problem->parts, at)->node;

		if (mask_of(self, entry->mask)[node] && !self->held_until.cells[node])
			return true;
	}
	return false;
}

static Int end_of_batch(const RollOut *self, const Entry *entry, Int time)
{
	const Event *events = (Event *)self->timeline.events.cells;
	Int boundary = NEVER, last = time;

	for (Int at = 0; at < self->timeline.events.rows && events[at].time <= boundary; at++) {
		Int end = events[at].time;

		if (!is_on_open_nodes(self, entry, ROW(Run, self->problem->runs, events[at].index)))
			continue;
		if (boundary == NEVER) {
			Int origin = end + FIRST_BATCH - (end + self->settings->epoch) % FIRST_BATCH;
			Int width = FIRST_BATCH;

			while (origin + width < time)
				width *= 2;
			boundary = origin + width;
		}
		last = max(last, end);
	}
	return last;
}

static bool overlaps_a_plan(RollOut *self, Int time, Int limit)
{
	const Problem *problem = self->problem;

	for (Int index = self->given_holds; index < problem->holds.rows; index++) {
		const Hold *hold = ROW(Hold, problem->holds, index);

		if (hold->begins < time + limit && hold->until > time)
			for (Int at = hold->first_node; at < hold->end_node; at++)
				if (self->space.is_chosen[problem->held_nodes.cells[at]])
					return true;
	}
	return false;
}

/* Leaves the job's parts in the workspace, unless it returns NEVER. */
Int plan(RollOut *self, Int rank, Int tried, Int latest)
{
	const Entry *entry = entry_of(self, rank);

	while (tried <= latest) {
		memset(self->held_until.cells, 0, (size_t)self->held_until.rows * sizeof(Int));
		Int later = close_held_nodes(self, entry, tried, entry->least_limit);
		Int time = place(self, rank, self->now, min(later, latest));

		if (self->now < time && time < NEVER) {
			Int batch = end_of_batch(self, entry, time);

			/* Without preemption, the same time would only give the same nodes again. */
			if (batch > time || entry->preemption_class)
				time = place(self, rank, batch, batch);
		}
		time = max(time, tried);
		if (time > min(later, latest))
			tried = later;
		else if (time > tried && overlaps_a_plan(self, time, entry->least_limit))
			tried = time;
		else
			return time;
	}
	return NEVER;
}
