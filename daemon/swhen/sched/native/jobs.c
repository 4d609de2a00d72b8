/* A job in a roll-out: whether it may start, where, and what its start and end change. */
#include "rollout.h"

static Progress *progress_of(const RollOut *self, Int job)
{
	return ROW(Progress, self->progress, job);
}

static Int left_of(const RollOut *self, Int job)
{
	const Job *row = ROW(Job, self->problem->jobs, job);

	return row->end_task - row->first_task - progress_of(self, job)->started;
}

Int tasks_left(const RollOut *self, const Entry *entry)
{
	return left_of(self, entry->job);
}

Int done(const RollOut *self, Int job, bool on_start)
{
	const Progress *progress = progress_of(self, job);

	return left_of(self, job) ? NEVER : on_start ? progress->last_start : progress->last_end;
}

static Int independent_from(const RollOut *self, Int index)
{
	const Job *job = ROW(Job, self->problem->jobs, index);
	Int time = job->needs_any ? NEVER : -NEVER;

	if (progress_of(self, index)->is_independent || job->first_dependency == job->end_dependency)
		return 0;
	for (Int at = job->first_dependency; at < job->end_dependency; at++) {
		const Dependency *on = ROW(Dependency, self->problem->dependencies, at);
		Int met = min(NEVER, done(self, on->job, on->on_start) + on->delay);

		time = job->needs_any ? min(time, met) : max(time, met);
		if (time == NEVER && !job->needs_any)
			break;
	}
	progress_of(self, index)->is_independent = time <= self->now;
	return time;
}

bool is_ready(RollOut *self, const Entry *entry)
{
	if (!entry->components || !tasks_left(self, entry) || self->starts >= self->settings->most_starts)
		return false;
	Int ready = max(entry->not_before, independent_from(self, entry->job));
	for (Int at = entry->first_charge; at < entry->end_charge; at++) {
		const Charge *charge = ROW(Charge, self->problem->charges, at);

		ready = max(ready, allowed_from(*ROW(Use, self->used, charge->counter), charge));
	}
	if (ready > self->now)
		self->wake = min(self->wake, ready);
	return ready <= self->now && self->now <= entry->not_after;
}

/* The earliest start on open nodes from `time` to `latest`. Its parts are in the workspace. */
Int place(RollOut *self, Int rank, Int time, Int latest)
{
	const Entry *entry = entry_of(self, rank);
	Probe probe = {
		.terms = {.rank = NEVER, .not_before = time, .not_after = time},
		.shape = ROW(Shape, self->problem->shapes, entry->shape),
		.mask = mask_of(self, entry->mask),
	};

	if (entry->preemption_class &&
	    earliest(self->problem, &self->timeline, &probe, &self->space) < NEVER)
		return time;
	probe.terms.not_after = latest;
	probe.terms.preemption_class = entry->preemption_class;
	return earliest(self->problem, &self->timeline, &probe, &self->space);
}

static void take(RollOut *self, const Run *run, Int sign)
{
	const Entry *entry = entry_of(self, run->entry);

	add_parts(self->problem, run, -sign, self->timeline.free);
	for (Int at = entry->first_charge; at < entry->end_charge; at++) {
		const Charge *charge = ROW(Charge, self->problem->charges, at);

		add_use(ROW(Use, self->used, charge->counter), charge, run, sign);
	}
}

static void note_run(RollOut *self, Int index)
{
	const Run *run = ROW(Run, self->problem->runs, index);
	Progress *progress = progress_of(self, entry_of(self, run->entry)->job);

	progress->last_start = progress->started ? max(progress->last_start, run->start) : run->start;
	progress->last_end = progress->started ? max(progress->last_end, run->end) : run->end;
	progress->started++;
	append(self, &self->timeline.running, &index, 1);
}

void begin_run(RollOut *self, Int index)
{
	take(self, ROW(Run, self->problem->runs, index), +1);
	note_run(self, index);
}

/* Whether `other` is on one of the nodes of `own` that has given more than it has. */
static bool is_in_the_way(const RollOut *self, const Run *own, const Run *other)
{
	const Problem *problem = self->problem;

	for (Int theirs = other->first_part; theirs < other->end_part; theirs++) {
		Int node = ROW(Part, problem->parts, theirs)->node, least = 0;

		for (Int resource = 0; resource < problem->resources; resource++)
			least = min(least, ROW(Int, self->timeline.free, node)[resource]);
		for (Int ours = own->first_part; least < 0 && ours < own->end_part; ours++)
			if (ROW(Part, problem->parts, ours)->node == node)
				return true;
	}
	return false;
}

static void cut_short(RollOut *self, Run *run)
{
	Int job = entry_of(self, run->entry)->job;
	Progress *progress = progress_of(self, job);

	take(self, run, -1);
	progress->last_end = run->end = self->now;
	for (Int at = 0; at < self->timeline.running.rows; at++) {
		const Run *task = ROW(Run, self->problem->runs, self->timeline.running.cells[at]);

		if (entry_of(self, task->entry)->job == job)
			progress->last_end = max(progress->last_end, task->end);
	}
}

static bool preempt_for(RollOut *self, Run *own)
{
	const Problem *problem = self->problem;
	Table *running = &self->timeline.running;
	ProbeTerms terms = {.not_before = self->now,
			    .preemption_class = entry_of(self, own->entry)->preemption_class};
	const PreemptionRule *rules = ROW(PreemptionRule, problem->preemption, terms.preemption_class);
	Int before = running->rows;

	for (Int at = before - 1; terms.preemption_class && at >= 0; at--) {
		Run *other = ROW(Run, problem->runs, running->cells[at]);

		if (!can_preempt(problem, &terms, other) || !is_in_the_way(self, own, other))
			continue;
		cut_short(self, other);
		own->grace = max(own->grace, rules[entry_of(self, other->entry)->preemption_class].grace_time);
		running->rows--;
		for (Int later = at; later < running->rows; later++)
			running->cells[later] = running->cells[later + 1];
	}
	return running->rows < before;
}

/* Starts the job's next task on these parts. Returns whether that preempted any job. */
bool start(RollOut *self, Int rank, const Int *parts, Int count)
{
	Problem *problem = self->problem;
	const Entry *entry = entry_of(self, rank);
	Int task = ROW(Job, problem->jobs, entry->job)->end_task - tasks_left(self, entry);
	Run run = {rank, task, self->now, 0, 0, problem->parts.rows, problem->parts.rows + count};

	append(self, &problem->parts, parts, count);
	take(self, &run, +1);
	bool has_preempted = preempt_for(self, &run);
	run.end = self->now + run.grace + self->run_times[task];
	append(self, &problem->runs, &run, 1);
	note_run(self, problem->runs.rows - 1);
	self->starts++;
	return has_preempted;
}

/* Releases the jobs that have ended by now, and returns the next end. */
Int finish_jobs(RollOut *self)
{
	Table *running = &self->timeline.running;
	Int kept = 0, next = NEVER;

	for (Int at = 0; at < running->rows; at++) {
		const Run *run = ROW(Run, self->problem->runs, running->cells[at]);

		if (run->end <= self->now) {
			take(self, run, -1);
		} else {
			running->cells[kept++] = running->cells[at];
			next = min(next, run->end);
		}
	}
	running->rows = kept;
	return next;
}
