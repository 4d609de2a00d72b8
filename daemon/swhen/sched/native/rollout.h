/* The state of one roll-out, shared by the files that are named below. */
#ifndef SWHEN_ROLLOUT_H
#define SWHEN_ROLLOUT_H

#include <setjmp.h>

#include "model.h"

typedef struct {
	Int started, last_start, last_end;
	Int is_independent; /* Once its dependencies are met, they stay so. */
} Progress;

typedef struct {
	Problem *problem; /* Its runs and parts grow. Its holds are the given ones and this pass's. */
	const Settings *settings;
	const Int *run_times;
	Int now, wake, starts;
	Int partitions; /* How many the queue has entries in. */
	Int given_holds, given_held_nodes;
	Workspace space;
	Timeline timeline; /* Its running jobs are in order of start. */
	Table queue; /* The entries that may still have tasks to start. */
	Table progress; /* For each job. */
	Table used, tested; /* For each counter. */
	Table blockers; /* Pairs of a partition and the entry that closed it in the last main pass. */
	Table is_blocked; /* For each mask. */
	Table held_until; /* For each node: NEVER if the job being placed may not have it. */
	Table closed_until; /* The same, for all that follow in this main pass. */
	Table first_kept; /* For each node. */
	Table component_parts; /* Of a heterogeneous job, until all its components are placed. */
	Table planned, planned_nodes; /* The given holds, and then the plans of every pass. */
	Int first_plan; /* Of those that still stand. */
	bool wants_only_starts; /* Backfill then stops once no later job could start. */
	jmp_buf out_of_memory;
} RollOut;

/* tables.c */
void *append(RollOut *self, Table *table, const void *rows, Int count);
void fill(RollOut *self, Table *table, Int rows, Int width, Int value);
void insert_event(RollOut *self, Table *events, Event event);
void sort_events(Table *events);

/* rollout.c */
RollOut new_roll_out(Problem *problem, const Int *run_times);
void set_up(RollOut *self);
void close_roll_out(RollOut *self);
void count_partitions(RollOut *self);
Int next_hold_end(const RollOut *self);
void main_pass(RollOut *self, Int depth);

/* jobs.c */
Int tasks_left(const RollOut *self, const Entry *entry);
Int done(const RollOut *self, Int job, bool on_start);
bool is_ready(RollOut *self, const Entry *entry);
Int place(RollOut *self, Int rank, Int time, Int latest);
void begin_run(RollOut *self, Int index);
bool start(RollOut *self, Int rank, const Int *parts, Int count);
Int finish_jobs(RollOut *self);

/* plan.c */
Int close_held_nodes(RollOut *self, const Entry *entry, Int time, Int limit);
Int plan(RollOut *self, Int rank, Int tried, Int latest);

/* backfill.c */
void backfill(RollOut *self);
void retire_plans(RollOut *self);

static inline const Entry *entry_of(const RollOut *self, Int rank)
{
	return ROW(Entry, self->problem->entries, rank);
}

static inline const uint8_t *mask_of(const RollOut *self, Int mask)
{
	return self->problem->masks + mask * self->problem->nodes.rows;
}

#endif
