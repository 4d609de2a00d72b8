/*
 * The scheduler model. ../problem.py explains each table and field, and ../reference/ is the
 * specification that this code must equal to the bit.
 */
#ifndef SWHEN_MODEL_H
#define SWHEN_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int64_t Int;

#define NEVER ((Int)1 << 60)
enum { CPU, MEMORY };
enum { ALLOWED = 1, REQUIRED };

typedef struct {
	Int weight, threads, capacity[];
} Node;

typedef struct {
	Int min_nodes, wanted_nodes, max_nodes, tasks, min_tasks, max_tasks, gpus, threads;
	Int memory_per_cpu, takes_all_memory, takes_whole_nodes, is_contiguous, prefers_least_loaded;
	Int amounts[]; /* per_node, per_task and per_gpu, one after the other */
} Shape;

typedef struct {
	Int counter, amount, cap, decay;
} Charge;

/* A counter stands at `at_the_poll - decay * time`. */
typedef struct {
	Int at_the_poll, decay;
} Use;

typedef struct {
	Int job, on_start, delay;
} Dependency;

typedef struct {
	Int first_task, end_task, first_dependency, end_dependency, needs_any, most_plans;
} Job;

typedef struct {
	Int job, partition, shape, mask, limit, least_limit, not_before, not_after, reservation;
	Int preemption_class, components, first_charge, end_charge, end_test_charge;
} Entry;

typedef struct {
	Int exempt_time, grace_time;
} PreemptionRule;

typedef struct {
	Int node, amounts[];
} Part;

typedef struct {
	Int entry, task, start, end, grace, first_part, end_part;
} Run;

typedef struct {
	Int owner, since, begins, until, first_node, end_node;
} Hold;

typedef struct {
	Int queued, queue_depth, interval, backfill_depth, most_plans, window, resolution, epoch;
	Int coarseness, longest_step, most_passes, most_starts;
} Settings;

/* Rows of `width` numbers. It owns its cells just when it has a capacity. */
typedef struct {
	Int *cells;
	Int rows, width, capacity;
} Table;

#define ROW(type, table, index) ((type *)((table).cells + (index) * (table).width))
#define WIDTH(type) ((Int)(sizeof(type) / sizeof(Int)))

typedef struct {
	const Settings *settings;
	const uint8_t *masks;
	Int resources, mask_count;
	Table nodes, shapes, charges, dependencies, jobs, entries, preemption;
	Table runs, parts, holds, held_nodes;
	const Entry *awaited; /* If there is one, a roll-out ends once it has started. */
} Problem;

typedef struct {
	Int count, amount, limit, run_time, waited;
} Group;

typedef struct {
	Int wait_power, size_power, most_plans, runs_to_limits;
} Policy;

typedef struct {
	Int rank, limit, not_before, not_after, reservation, preemption_class;
} ProbeTerms;

typedef struct {
	ProbeTerms terms;
	const Shape *shape;
	const uint8_t *mask;
	Table charges;
} Probe;

enum { RUN_STARTS, RUN_ENDS, RESERVATION_BEGINS, RESERVATION_ENDS, PLAN_BEGINS, PLAN_ENDS };

/* `index` is of a run or of a hold, by its kind. */
typedef struct {
	Int time, kind, index;
} Event;

/* What is free and what runs at first, and then what changes, in order of time. */
typedef struct {
	Table free, running, events;
	Table reservations; /* The RESERVATION_BEGINS events, which bind from a limit ahead. */
	Int *held_until; /* For each node, or NULL. Only a timeline without holds may have it. */
} Timeline;

/* The most of a job that one node can take. */
typedef struct {
	Int tasks, gpus;
} Room;

typedef struct {
	Int first, end, weight, tasks, gpus;
} NodeSet;

/* Space for one search. After a success `parts` has the job's. */
typedef struct {
	Table free, parts;
	Room *rooms;
	NodeSet *sets;
	Int *held_until, *candidates;
	uint8_t *is_chosen;
} Workspace;

static inline Int min(Int a, Int b)
{
	return a < b ? a : b;
}

static inline Int max(Int a, Int b)
{
	return a > b ? a : b;
}

static inline void add_use(Use *use, const Charge *charge, const Run *run, Int sign)
{
	use->at_the_poll += sign * (charge->amount + charge->decay * run->start);
	use->decay += sign * charge->decay;
}

/* From when a counter has room for a charge, if no job starts or ends. */
static inline Int allowed_from(Use use, const Charge *charge)
{
	Int excess = use.at_the_poll + charge->amount - charge->cap;

	return excess <= 0 ? 0 : use.decay ? min(NEVER, (excess - 1) / use.decay + 1) : NEVER;
}

/* fit.c */
Room room_on(const Problem *problem, const Shape *shape, Int node, const Int *free);
bool choose_nodes(const Problem *problem, const Probe *probe, Workspace *space);

/* timeline.c */
bool open_workspace(Workspace *space, const Problem *problem);
void close_workspace(Workspace *space);
bool can_preempt(const Problem *problem, const ProbeTerms *terms, const Run *other);
void add_parts(const Problem *problem, const Run *run, Int sign, Table free);
Int earliest(const Problem *problem, const Timeline *timeline, const Probe *probe, Workspace *space);

/*
 * rollout.c. Puts tables of its own in place of the problem's runs, parts, holds and held nodes.
 * Returns the time at which it stopped, or -1 for want of memory.
 */
Int roll_out(Problem *problem, const Int *run_times, Int phase);
void free_outputs(Problem *problem);

/* pool.c. When the queue's last group starts, or -1 for want of memory. */
Int pooled_start(Int capacity, Table running, Table queue, const Policy *policy);

#endif
