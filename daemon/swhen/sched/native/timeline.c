/*
 * The earliest time at which one more job fits. See ../reference/timeline.py.
 *
 * It sweeps the events once. Each changes the room on a few nodes, and tallies of that room tell
 * when a full choice of nodes is worth trying.
 */
#include <stdlib.h>
#include <string.h>

#include "model.h"

#define LEVELS 256
#define MAX_CHARGES 64

/* How many nodes have room for each number of tasks, or of GPUs. The last level is "or more". */
typedef struct {
	Int sum, highest;
	int32_t nodes[LEVELS];
} Tally;

typedef struct {
	const Problem *problem;
	const Probe *probe;
	Workspace *space;
	Table free; /* The timeline's own if nothing changes it, and otherwise a copy. */
	Int *held_until;
	Int time, usable, least_cpus;
	bool is_measured;
	Tally tasks, gpus;
	Use used[MAX_CHARGES];
} Sweep;

bool open_workspace(Workspace *space, const Problem *problem)
{
	size_t nodes = (size_t)problem->nodes.rows + 1, count = (size_t)problem->resources;

	*space = (Workspace){
		.free = {malloc(nodes * count * sizeof(Int)), problem->nodes.rows, (Int)count, 0},
		.parts = {malloc(nodes * (count + 1) * sizeof(Int)), 0, (Int)count + 1, 0},
		.rooms = malloc(nodes * sizeof(Room)),
		.sets = malloc(nodes * sizeof(NodeSet)),
		.held_until = malloc(nodes * sizeof(Int)),
		.candidates = malloc(nodes * sizeof(Int)),
		.is_chosen = malloc(nodes),
	};
	return space->free.cells && space->parts.cells && space->rooms && space->sets &&
	       space->held_until && space->candidates && space->is_chosen;
}

void close_workspace(Workspace *space)
{
	void *blocks[] = {space->free.cells, space->parts.cells, space->rooms,	  space->sets,
			  space->held_until, space->candidates,	 space->is_chosen};

	for (size_t each = 0; each < sizeof blocks / sizeof *blocks; each++)
		free(blocks[each]);
}

bool can_preempt(const Problem *problem, const ProbeTerms *terms, const Run *other)
{
	if (!terms->preemption_class)
		return false;
	const PreemptionRule *rules = ROW(PreemptionRule, problem->preemption, terms->preemption_class);
	Int exempt = rules[ROW(Entry, problem->entries, other->entry)->preemption_class].exempt_time;

	return exempt == 0 || other->start + exempt <= terms->not_before;
}

void add_parts(const Problem *problem, const Run *run, Int sign, Table free)
{
	for (Int at = run->first_part; at < run->end_part; at++) {
		const Part *part = ROW(Part, problem->parts, at);

		for (Int resource = 0; resource < problem->resources; resource++)
			ROW(Int, free, part->node)[resource] += sign * part->amounts[resource];
	}
}

static void tally(Tally *tally, Int amount, int sign)
{
	tally->sum += sign * amount;
	tally->highest = max(tally->highest, min(amount, LEVELS - 1));
	tally->nodes[min(amount, LEVELS - 1)] += sign;
}

/* Whether the best so many nodes could have `wanted` between them. */
static bool may_reach(const Tally *tally, Int nodes, Int wanted)
{
	if (tally->sum < wanted)
		return false;
	if (tally->nodes[LEVELS - 1])
		return true;
	for (Int level = tally->highest; level > 0 && nodes > 0 && wanted > 0; level--) {
		wanted -= level * min(nodes, tally->nodes[level]);
		nodes -= tally->nodes[level];
	}
	return wanted <= 0;
}

static void count_room(Sweep *sweep, Room room, int sign)
{
	if (room.tasks) {
		sweep->usable += sign;
		tally(&sweep->tasks, room.tasks, sign);
		tally(&sweep->gpus, room.gpus, sign);
	}
}

static inline void measure(Sweep *sweep, Int node)
{
	Workspace *space = sweep->space;
	const Int *free = ROW(Int, sweep->free, node);

	space->rooms[node] = (Room){0, 0};
	if (free[CPU] < sweep->least_cpus || !sweep->probe->mask[node] ||
	    sweep->held_until[node] > sweep->time)
		return;
	space->rooms[node] = room_on(sweep->problem, sweep->probe->shape, node, free);
	count_room(sweep, space->rooms[node], +1);
}

/* On a busy cluster most nodes lack even the CPUs, so that test has a tight loop of its own. */
static void measure_all(Sweep *sweep)
{
	const Int *cpus = sweep->free.cells + CPU;
	Int nodes = sweep->problem->nodes.rows, width = sweep->free.width, least = sweep->least_cpus;

	memset(sweep->space->rooms, 0, (size_t)nodes * sizeof(Room));
	for (Int node = 0; node < nodes; node++)
		if (cpus[node * width] >= least)
			measure(sweep, node);
	sweep->is_measured = true;
}

static void measure_again(Sweep *sweep, Int node)
{
	if (sweep->is_measured && sweep->probe->mask[node]) {
		count_room(sweep, sweep->space->rooms[node], -1);
		measure(sweep, node);
	}
}

static void charge(Sweep *sweep, const Run *run, Int sign)
{
	const Table *own = &sweep->probe->charges;
	const Entry *entry = ROW(Entry, sweep->problem->entries, run->entry);

	for (Int mine = 0; mine < min(own->rows, MAX_CHARGES); mine++)
		for (Int at = entry->first_charge; at < entry->end_charge; at++) {
			const Charge *other = ROW(Charge, sweep->problem->charges, at);

			if (other->counter == ROW(Charge, *own, mine)->counter)
				add_use(&sweep->used[mine], other, run, sign);
		}
}

static Int all_allowed_from(const Sweep *sweep)
{
	const Table *own = &sweep->probe->charges;
	Int time = 0;

	for (Int mine = 0; mine < min(own->rows, MAX_CHARGES); mine++)
		time = max(time, allowed_from(sweep->used[mine], ROW(Charge, *own, mine)));
	return time;
}

static bool may_fit(const Sweep *sweep)
{
	const Shape *shape = sweep->probe->shape;

	return sweep->usable >= shape->min_nodes &&
	       may_reach(&sweep->tasks, shape->max_nodes, shape->tasks) &&
	       may_reach(&sweep->gpus, shape->max_nodes, shape->gpus);
}

static bool apply_run(Sweep *sweep, const Run *run, Int sign)
{
	const Problem *problem = sweep->problem;
	const ProbeTerms *terms = &sweep->probe->terms;

	if (terms->rank <= run->entry && run->entry < problem->settings->queued &&
	    run->start >= terms->not_before)
		return false;
	if (sweep->probe->charges.rows)
		charge(sweep, run, -sign);
	if (!can_preempt(problem, terms, run)) {
		add_parts(problem, run, sign, sweep->free);
		for (Int at = run->first_part; at < run->end_part; at++)
			measure_again(sweep, ROW(Part, problem->parts, at)->node);
	}
	return true;
}

static bool apply_hold(Sweep *sweep, const Hold *hold, bool is_plan, bool begins)
{
	const ProbeTerms *terms = &sweep->probe->terms;
	Int *held_until = sweep->held_until;
	bool binds = is_plan ? hold->owner < terms->rank &&
				       hold->begins <= max(hold->since, terms->not_before) + terms->limit
			     : hold->owner >= 0 || hold->owner != terms->reservation;

	for (Int at = hold->first_node; binds && at < hold->end_node; at++) {
		Int node = sweep->problem->held_nodes.cells[at];

		if (begins)
			held_until[node] = max(held_until[node], hold->until);
		measure_again(sweep, node);
	}
	return binds;
}

/* Returns whether the event could help the job. */
static bool apply(Sweep *sweep, const Event *event)
{
	const Problem *problem = sweep->problem;
	Int kind = event->kind;
	bool ends = kind == RUN_ENDS || kind == RESERVATION_ENDS || kind == PLAN_ENDS;

	if (kind <= RUN_ENDS)
		return apply_run(sweep, ROW(Run, problem->runs, event->index), ends ? 1 : -1) && ends;
	return apply_hold(sweep, ROW(Hold, problem->holds, event->index), kind >= PLAN_BEGINS, !ends) &&
	       ends;
}

static void begin(Sweep *sweep, const Timeline *timeline)
{
	const Problem *problem = sweep->problem;
	const Probe *probe = sweep->probe;
	Workspace *space = sweep->space;
	size_t column = (size_t)problem->nodes.rows * sizeof(Int);
	const Event *first = (Event *)timeline->events.cells;

	sweep->free = timeline->free;
	if (probe->terms.preemption_class || (timeline->events.rows && first->time <= probe->terms.not_after)) {
		sweep->free = space->free;
		memcpy(sweep->free.cells, timeline->free.cells, column * (size_t)problem->resources);
	}
	sweep->held_until = timeline->held_until ? timeline->held_until : memset(space->held_until, 0, column);
	if (!probe->charges.rows && !probe->terms.preemption_class)
		return;
	for (Int at = 0; at < timeline->running.rows; at++) {
		const Run *run = ROW(Run, problem->runs, timeline->running.cells[at]);

		charge(sweep, run, +1);
		if (can_preempt(problem, &probe->terms, run))
			add_parts(problem, run, +1, sweep->free);
	}
}

Int earliest(const Problem *problem, const Timeline *timeline, const Probe *probe, Workspace *space)
{
	Sweep sweep = {.problem = problem, .probe = probe, .space = space};
	const Event *event = (Event *)timeline->events.cells;
	const Event *ahead = (Event *)timeline->reservations.cells;
	Int events = timeline->events.rows, reservations = timeline->reservations.rows;
	Int latest = min(probe->terms.not_after, NEVER - 1);

	sweep.least_cpus = probe->shape->min_tasks * probe->shape->amounts[problem->resources + CPU];
	begin(&sweep, timeline);
	Int allowed = probe->terms.not_before;
	for (sweep.time = allowed; sweep.time <= latest;) {
		bool has_eased = sweep.time == allowed;

		for (; events && event->time <= sweep.time; events--)
			has_eased |= apply(&sweep, event++);
		for (; reservations && ahead->time <= sweep.time + probe->terms.limit; reservations--)
			apply(&sweep, ahead++);
		if (!sweep.is_measured)
			measure_all(&sweep);
		allowed = all_allowed_from(&sweep);
		if (has_eased && allowed <= sweep.time && may_fit(&sweep) &&
		    choose_nodes(problem, probe, space))
			return sweep.time;
		sweep.time = min(events ? event->time : NEVER, allowed > sweep.time ? allowed : NEVER);
	}
	return NEVER;
}
