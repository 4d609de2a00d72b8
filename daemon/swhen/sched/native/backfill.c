/* One pass of the backfill scheduler. See `_backfill` in ../reference/rollout.py. */
#include "rollout.h"

static Event planned_end(const RollOut *self, Int index)
{
	const Run *run = ROW(Run, self->problem->runs, index);

	return (Event){max(self->now + 1, run->start + entry_of(self, run->entry)->limit), RUN_ENDS, index};
}

/* The timeline's events become the running jobs' ends, by their limits. */
static void index_ends(RollOut *self)
{
	Timeline *timeline = &self->timeline;

	timeline->events.rows = 0;
	for (Int at = 0; at < timeline->running.rows; at++)
		*(Event *)append(self, &timeline->events, NULL, 1) =
			planned_end(self, timeline->running.cells[at]);
	sort_events(&timeline->events);
}

static Int rounded(const RollOut *self, Int time)
{
	return time - (time + self->settings->epoch) % self->settings->resolution;
}

/* Keeps the nodes that the workspace has just chosen. */
static void keep(RollOut *self, Int rank, Int time)
{
	Problem *problem = self->problem;
	Table *parts = &self->space.parts;
	Int first = problem->held_nodes.rows;
	Int until = max(rounded(self, time + entry_of(self, rank)->least_limit), time + 1);
	Hold hold = {rank, self->now, rounded(self, time), until, first, first + parts->rows};

	for (Int at = 0; at < parts->rows; at++)
		append(self, &problem->held_nodes, &ROW(Part, *parts, at)->node, 1);
	append(self, &problem->holds, &hold, 1);
}

/* A plan is recorded if it is the earliest yet on any of its nodes. */
static void record(RollOut *self, Hold hold)
{
	const Int *nodes = self->problem->held_nodes.cells + hold.first_node;
	Int count = hold.end_node - hold.first_node, *first_kept = self->first_kept.cells;
	bool is_earliest = false;

	for (Int at = 0; at < count; at++) {
		is_earliest |= hold.begins < first_kept[nodes[at]];
		first_kept[nodes[at]] = min(first_kept[nodes[at]], hold.begins);
	}
	if (!is_earliest)
		return;
	hold.first_node = self->planned_nodes.rows;
	hold.end_node = hold.first_node + count;
	append(self, &self->planned_nodes, nodes, count);
	append(self, &self->planned, &hold, 1);
}

static Int start_or_plan_one(RollOut *self, Int rank, Int latest)
{
	Int time = plan(self, rank, self->now, latest);

	if (time == self->now) {
		if (start(self, rank, self->space.parts.cells, self->space.parts.rows))
			index_ends(self);
		else
			insert_event(self, &self->timeline.events,
				     planned_end(self, self->problem->runs.rows - 1));
	} else if (time < NEVER) {
		keep(self, rank, time);
	}
	return time;
}

static Int start_or_plan_together(RollOut *self, Int first, Int latest)
{
	Problem *problem = self->problem;
	Int end = first + entry_of(self, first)->components, time = self->now;
	Int holds = problem->holds.rows;

	for (Int rank = first; rank < end; rank++)
		time = max(time, plan(self, rank, self->now, latest));
	self->component_parts.rows = 0;
	for (Int rank = first; rank < end && time < NEVER; rank++)
		if ((time = plan(self, rank, time, latest)) < NEVER) {
			keep(self, rank, time);
			append(self, &self->component_parts, self->space.parts.cells, self->space.parts.rows);
		}
	for (Int rank = first, part = 0; rank < end && time == self->now; rank++) {
		const Hold *hold = ROW(Hold, problem->holds, holds + rank - first);
		Int count = hold->end_node - hold->first_node;

		start(self, rank, ROW(Int, self->component_parts, part), count);
		part += count;
	}
	if (time == self->now || time == NEVER)
		problem->holds.rows = holds;
	if (time == self->now)
		index_ends(self);
	return time;
}

static bool may_be_tested(RollOut *self, const Entry *entry)
{
	const Charge *first = ROW(Charge, self->problem->charges, entry->end_charge);
	const Charge *end = ROW(Charge, self->problem->charges, entry->end_test_charge);

	for (const Charge *each = first; each < end; each++)
		if (self->tested.cells[each->counter] >= each->cap)
			return false;
	for (const Charge *each = first; each < end; each++)
		self->tested.cells[each->counter]++;
	return true;
}

static void close_blocked_partitions(RollOut *self, Int untested)
{
	for (Int at = 0; at < self->blockers.rows; at++) {
		const Int *pair = ROW(Int, self->blockers, at);
		Hold hold = {max(pair[1], untested - 1), self->now, self->now, NEVER,
			     self->planned_nodes.rows, 0};

		for (Int node = 0; node < self->problem->nodes.rows; node++)
			if (mask_of(self, pair[0])[node])
				append(self, &self->planned_nodes, &node, 1);
		hold.end_node = self->planned_nodes.rows;
		append(self, &self->planned, &hold, 1);
	}
}

/* Whether a job could start at once only if this other one could. */
static bool asks_no_less(const Entry *entry, const Entry *other)
{
	return entry->shape == other->shape && entry->mask == other->mask &&
	       entry->least_limit >= other->least_limit && entry->reservation == other->reservation &&
	       entry->preemption_class == other->preemption_class;
}

/*
 * The first place in the queue, from `at` on, of a job that could start beside the plans so far; or
 * -1 if the pass would use up its depth before any. Later plans only take room away.
 */
static Int next_to_start(RollOut *self, Int at, Int depth)
{
	const Entry *failed = NULL;

	for (; at < self->queue.rows && depth; at++) {
		Int rank = self->queue.cells[at];
		const Entry *entry = entry_of(self, rank);

		if (!is_ready(self, entry))
			continue;
		if (entry->components > 1)
			return at;
		if (!failed || !asks_no_less(entry, failed)) {
			if (plan(self, rank, self->now, self->now) == self->now)
				return at;
			failed = entry;
		}
		depth -= entry->end_charge == entry->end_test_charge;
	}
	return -1;
}

static void test_queue(RollOut *self)
{
	const Settings *settings = self->settings;
	Table *holds = &self->problem->holds;
	Int depth = settings->backfill_depth, next = 0;

	for (Int at = 0; at < self->queue.rows; at++) {
		Int rank = self->queue.cells[at], planned = 0;
		const Entry *entry = entry_of(self, rank);
		Int plans_left = ROW(Job, self->problem->jobs, entry->job)->most_plans;

		if (self->wants_only_starts && (next = next_to_start(self, max(next, at), depth)) < 0)
			return;
		while (tasks_left(self, entry) > planned && is_ready(self, entry)) {
			if (!depth--) {
				close_blocked_partitions(self, rank);
				return;
			}
			if (!may_be_tested(self, entry)) {
				depth++;
				break;
			}
			Int before = holds->rows;
			bool may_plan = planned < plans_left && before - self->given_holds < settings->most_plans;
			Int latest = self->now + settings->window * may_plan;
			Int time = entry->components == 1 ? start_or_plan_one(self, rank, latest)
							  : start_or_plan_together(self, rank, latest);

			for (Int index = before; index < holds->rows; index++)
				record(self, *ROW(Hold, *holds, index));
			planned += time > self->now;
			if (time == NEVER || planned >= max(1, plans_left))
				break;
		}
	}
}

void backfill(RollOut *self)
{
	fill(self, &self->tested, self->used.rows, 1, 0);
	fill(self, &self->first_kept, self->problem->nodes.rows, 1, NEVER);
	index_ends(self);
	test_queue(self);
	self->problem->holds.rows = self->given_holds;
	self->problem->held_nodes.rows = self->given_held_nodes;
}

void retire_plans(RollOut *self)
{
	for (; self->first_plan < self->planned.rows; self->first_plan++) {
		Hold *hold = ROW(Hold, self->planned, self->first_plan);
		Int started = done(self, entry_of(self, hold->owner)->job, true);

		hold->until = hold->until == NEVER ? self->now : min(self->now, started);
	}
}
