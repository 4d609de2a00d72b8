/* The main scheduler, and the loop that runs it and backfill forward. See ../reference/rollout.py. */
#include <stdlib.h>
#include <string.h>

#include "rollout.h"

/* Leaves open the nodes that `closed` does, if any, and that no reservation has in the job's way. */
static void open_nodes(RollOut *self, const Entry *entry, const Int *closed)
{
	size_t size = (size_t)self->held_until.rows * sizeof(Int);

	if (closed)
		memcpy(self->held_until.cells, closed, size);
	else
		memset(self->held_until.cells, 0, size);
	close_held_nodes(self, entry, self->now, entry->limit);
}

static bool has_unreserved_nodes(RollOut *self, const Entry *entry, const Shape *shape)
{
	Int count = 0;

	open_nodes(self, entry, NULL);
	for (Int node = 0; node < self->held_until.rows; node++)
		count += mask_of(self, entry->mask)[node] && !self->held_until.cells[node];
	return count >= shape->min_nodes;
}

/* A job that lacks nodes closes those that it names, or else its partition. */
static void close_nodes(RollOut *self, Int rank)
{
	const Entry *entry = entry_of(self, rank);
	const Shape *shape = ROW(Shape, self->problem->shapes, entry->shape);
	const uint8_t *mask = mask_of(self, entry->mask);
	Int nodes = self->problem->nodes.rows, required = 0, least = REQUIRED;

	for (Int node = 0; node < nodes; node++)
		required += mask[node] == REQUIRED;
	if (required < shape->min_nodes) {
		if (!has_unreserved_nodes(self, entry, shape))
			return;
		append(self, &self->blockers, (Int[]){entry->partition, rank}, 1);
		self->is_blocked.cells[entry->partition] = true;
		mask = mask_of(self, entry->partition);
		least = ALLOWED;
	}
	for (Int node = 0; node < nodes; node++)
		if (mask[node] >= least)
			self->closed_until.cells[node] = NEVER;
}

void main_pass(RollOut *self, Int depth)
{
	fill(self, &self->closed_until, self->problem->nodes.rows, 1, 0);
	fill(self, &self->is_blocked, self->problem->mask_count, 1, false);
	self->blockers.rows = 0;
	self->timeline.events.rows = 0;
	for (Int at = 0; depth && at < self->queue.rows && self->blockers.rows < self->partitions; at++) {
		Int rank = self->queue.cells[at];
		const Entry *entry = entry_of(self, rank);

		while (depth && !self->is_blocked.cells[entry->partition] && is_ready(self, entry)) {
			depth--;
			open_nodes(self, entry, self->closed_until.cells);
			if (entry->components > 1 || place(self, rank, self->now, self->now) == NEVER) {
				close_nodes(self, rank);
				break;
			}
			start(self, rank, self->space.parts.cells, self->space.parts.rows);
		}
	}
}

static bool has_waiting_jobs(const RollOut *self)
{
	if (self->problem->awaited)
		return tasks_left(self, self->problem->awaited);
	for (Int at = 0; at < self->queue.rows; at++)
		if (tasks_left(self, entry_of(self, self->queue.cells[at])))
			return true;
	return false;
}

static void drop_started_jobs(RollOut *self)
{
	Int kept = 0;

	for (Int at = 0; at < self->queue.rows; at++)
		if (tasks_left(self, entry_of(self, self->queue.cells[at])))
			self->queue.cells[kept++] = self->queue.cells[at];
	self->queue.rows = kept;
}

static Int next_pass(const RollOut *self, Int phase, Int time)
{
	Int interval = self->settings->interval;

	return min(NEVER, time + ((phase - time) % interval + interval) % interval);
}

Int next_hold_end(const RollOut *self)
{
	Int next = NEVER;

	for (Int index = 0; index < self->given_holds; index++)
		if (ROW(Hold, self->problem->holds, index)->until > self->now)
			next = min(next, ROW(Hold, self->problem->holds, index)->until);
	return next;
}

static Int run(RollOut *self, Int phase)
{
	const Settings *settings = self->settings;
	Int passes = 0, due = 0, rested = 0;

	while (self->now < NEVER && has_waiting_jobs(self)) {
		Int now = self->now, starts = self->starts;

		if (passes >= settings->most_passes || starts >= settings->most_starts)
			return now;
		finish_jobs(self);
		due = min(due, next_pass(self, phase, max(now, rested)));
		self->wake = next_hold_end(self);
		if (now < due) {
			main_pass(self, settings->queue_depth);
		} else {
			retire_plans(self);
			drop_started_jobs(self);
			main_pass(self, NEVER);
			backfill(self);
			passes++;
			rested = now + 1 + now * settings->coarseness / 1000;
			due = next_pass(self, phase, max(self->starts > starts ? now : self->wake, rested));
		}
		Int step = min(now * settings->coarseness / 8000, settings->longest_step);
		self->now = min(due, max(finish_jobs(self), now + 1 + step));
	}
	return NEVER;
}

void count_partitions(RollOut *self)
{
	fill(self, &self->is_blocked, self->problem->mask_count, 1, false);
	self->partitions = 0;
	for (Int at = 0; at < self->queue.rows; at++)
		self->partitions += !self->is_blocked.cells[entry_of(self, self->queue.cells[at])->partition]++;
}

void set_up(RollOut *self)
{
	Problem *problem = self->problem;
	Timeline *timeline = &self->timeline;
	Int counters = 0;

	for (Int at = 0; at < problem->charges.rows; at++)
		counters = max(counters, ROW(Charge, problem->charges, at)->counter + 1);
	fill(self, &self->used, counters, WIDTH(Use), 0);
	fill(self, &self->progress, problem->jobs.rows, WIDTH(Progress), 0);
	fill(self, &self->queue, self->settings->queued, 1, 0);
	for (Int rank = 0; rank < self->queue.rows; rank++)
		self->queue.cells[rank] = rank;
	count_partitions(self);
	fill(self, &self->held_until, problem->nodes.rows, 1, 0);
	timeline->held_until = self->held_until.cells;
	fill(self, &timeline->free, 0, problem->resources, 0);
	for (Int node = 0; node < problem->nodes.rows; node++)
		append(self, &timeline->free, ROW(Node, problem->nodes, node)->capacity, 1);
	append(self, &problem->runs, NULL, 0);
	for (Int index = 0; index < problem->runs.rows; index++) {
		Run *running = ROW(Run, problem->runs, index);

		running->end = self->run_times[running->task];
		running->grace = 0;
		begin_run(self, index);
	}
}

static Int set_up_and_run(RollOut *self, Int phase)
{
	if (!open_workspace(&self->space, self->problem))
		return -1;
	if (setjmp(self->out_of_memory))
		return -1;
	set_up(self);
	Int horizon = run(self, phase);
	retire_plans(self);
	return horizon;
}

RollOut new_roll_out(Problem *problem, const Int *run_times)
{
	return (RollOut){
		.problem = problem,
		.settings = problem->settings,
		.run_times = run_times,
		.given_holds = problem->holds.rows,
		.given_held_nodes = problem->held_nodes.rows,
		.timeline = {.running.width = 1, .events.width = WIDTH(Event)},
		.blockers.width = 2,
		.component_parts.width = problem->parts.width,
		.planned = problem->holds,
		.planned_nodes = problem->held_nodes,
		.first_plan = problem->holds.rows,
	};
}

/* Leaves the problem with the runs, the parts and every pass's holds, for the caller to free. */
void close_roll_out(RollOut *self)
{
	Problem *problem = self->problem;
	Table *spent[] = {
		&self->timeline.free, &self->timeline.running, &self->timeline.events,
		&self->held_until, &self->queue, &self->progress, &self->used, &self->tested,
		&self->blockers, &self->is_blocked, &self->closed_until, &self->first_kept,
		&self->component_parts, &problem->holds, &problem->held_nodes,
	};

	for (size_t each = 0; each < sizeof spent / sizeof *spent; each++)
		if (spent[each]->capacity)
			free(spent[each]->cells);
	close_workspace(&self->space);
	problem->holds = self->planned;
	problem->held_nodes = self->planned_nodes;
}

Int roll_out(Problem *problem, const Int *run_times, Int phase)
{
	RollOut self = new_roll_out(problem, run_times);
	Int horizon = set_up_and_run(&self, phase);

	close_roll_out(&self);
	return horizon;
}

void free_outputs(Problem *problem)
{
	Table *outputs[] = {&problem->runs, &problem->parts, &problem->holds, &problem->held_nodes};

	for (size_t each = 0; each < sizeof outputs / sizeof *outputs; each++)
		if (outputs[each]->capacity)
			free(outputs[each]->cells);
}
