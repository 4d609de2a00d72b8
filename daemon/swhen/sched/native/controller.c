/* A roll-out whose caller keeps the clock, orders the queue and says when tasks end. */
#include <stdlib.h>
#include <string.h>

#include "controller.h"

#define ENDLESS (NEVER / 2)
#define FEW_RUNS 16

bool open_controller(Controller *self, Problem *problem)
{
	RollOut *state = &self->state;
	const Table *jobs = &problem->jobs;

	*state = new_roll_out(problem, NULL);
	state->wants_only_starts = true;
	if (!open_workspace(&state->space, problem))
		return false;
	if (setjmp(state->out_of_memory))
		return false;
	fill(state, &self->run_times, jobs->rows ? ROW(Job, *jobs, jobs->rows - 1)->end_task : 0, 1, ENDLESS);
	state->run_times = self->run_times.cells;
	append(state, &problem->parts, NULL, 0);
	set_up(state);
	return true;
}

void close_controller(Controller *self)
{
	close_roll_out(&self->state);
	free(self->run_times.cells);
}

void end_task(Controller *self, Int task)
{
	self->run_times.cells[task] = 0;
	self->has_ends = true;
}

static void release_ended(Controller *self)
{
	RollOut *state = &self->state;

	if (!self->has_ends)
		return;
	for (Int at = 0; at < state->timeline.running.rows; at++) {
		Run *run = ROW(Run, state->problem->runs, state->timeline.running.cells[at]);

		if (!state->run_times[run->task])
			run->end = state->now;
	}
	finish_jobs(state);
	self->has_ends = false;
}

/* The running jobs are in order of start, so each moves down and over none that is still needed. */
void keep_only_running(Controller *self)
{
	Table *runs = &self->state.problem->runs, *parts = &self->state.problem->parts;
	Table *running = &self->state.timeline.running;

	release_ended(self);
	parts->rows = 0;
	for (runs->rows = 0; runs->rows < running->rows; runs->rows++) {
		Run run = *ROW(Run, *runs, running->cells[runs->rows]);
		Int count = run.end_part - run.first_part;

		memmove(ROW(Int, *parts, parts->rows), ROW(Int, *parts, run.first_part),
			(size_t)(count * parts->width) * sizeof(Int));
		run.first_part = parts->rows;
		run.end_part = parts->rows += count;
		*ROW(Run, *runs, runs->rows) = run;
		running->cells[runs->rows] = runs->rows;
	}
}

bool has_room(Controller *self, Int now, Int entry)
{
	RollOut *state = &self->state;

	state->now = now;
	release_ended(self);
	state->timeline.events.rows = 0;
	return is_ready(state, entry_of(state, entry)) && plan(state, entry, now, now) == now;
}

static Int run_passes(Controller *self, Table queue, bool backfills)
{
	RollOut *state = &self->state;

	if (state->problem->runs.rows > 2 * state->timeline.running.rows + FEW_RUNS)
		keep_only_running(self);
	Int first = state->problem->runs.rows;

	state->queue.rows = 0;
	append(state, &state->queue, queue.cells, queue.rows);
	count_partitions(state);
	state->wake = next_hold_end(state);
	main_pass(state, backfills ? NEVER : state->settings->queue_depth);
	if (backfills) {
		state->planned.rows = state->planned_nodes.rows = 0;
		backfill(state);
	}
	return first;
}

Int schedule(Controller *self, Int now, Table queue, bool backfills)
{
	self->state.now = now;
	release_ended(self);
	if (setjmp(self->state.out_of_memory))
		return -1;
	return run_passes(self, queue, backfills);
}
