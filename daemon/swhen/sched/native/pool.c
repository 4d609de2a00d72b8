/* A cluster that is known only by its totals, as a problem of one node. See ../pooled.py. */
#include <stdlib.h>

#include "model.h"

enum { RESOURCES = 2, SHAPE = WIDTH(Shape) + 3 * RESOURCES, PART = WIDTH(Part) + RESOURCES };
enum { COARSENESS = 120, MOST_PASSES = 200, HEAD_START = 1800 };

typedef struct {
	double priority;
	Int row;
} Rank;

static int higher_first(const void *left, const void *right)
{
	const Rank *a = left, *b = right;

	if (a->priority != b->priority)
		return a->priority > b->priority ? -1 : 1;
	return a->row < b->row ? -1 : 1;
}

/* The head start lets a short job that has only just come pass a long one. */
static double priority_of(const Group *group, const Policy *policy)
{
	double priority = 1;

	for (Int power = 0; power < policy->wait_power; power++)
		priority *= (double)(group->waited + HEAD_START) / (double)group->limit;
	for (Int power = 0; power < policy->size_power; power++)
		priority *= (double)group->amount;
	return priority;
}

/* The next rows of a block of cells. */
static Table carve(Int **cells, Int rows, Int width)
{
	Table table = {*cells, rows, width, 0};

	*cells += rows * width;
	return table;
}

static void describe(Problem *problem, Int index, const Group *group, Int first_task)
{
	Shape *shape = ROW(Shape, problem->shapes, index);

	*shape = (Shape){1, 1, 1, 1, 1, 1, .threads = 1};
	shape->amounts[CPU] = group->amount;
	shape->amounts[RESOURCES + CPU] = 1;
	*ROW(Job, problem->jobs, index) = (Job){first_task, first_task + group->count, .most_plans = 1};
	*ROW(Entry, problem->entries, index) = (Entry){
		.job = index, .shape = index, .limit = group->limit, .least_limit = group->limit,
		.not_after = NEVER, .components = 1,
	};
}

/* Takes rows of the problem's tables from `cells`, and returns the tasks' run times. */
static Int *fill_in(Problem *problem, Int *cells, Table running, Table queue, const Rank *ranks,
		    const Policy *policy)
{
	Int groups = queue.rows + running.rows, task = 0;

	problem->shapes = carve(&cells, groups, SHAPE);
	problem->jobs = carve(&cells, groups, WIDTH(Job));
	problem->entries = carve(&cells, groups, WIDTH(Entry));
	problem->runs = carve(&cells, running.rows, WIDTH(Run));
	problem->parts = carve(&cells, running.rows, PART);
	for (Int index = 0; index < groups; index++) {
		Int run = index - queue.rows;
		Group group = run < 0 ? *ROW(Group, queue, ranks[index].row) : *ROW(Group, running, run);

		if (run >= 0) {
			group.count = 1;
			*ROW(Run, problem->runs, run) = (Run){index, task, .first_part = run, run + 1};
			ROW(Part, problem->parts, run)->amounts[CPU] = group.amount;
		} else if (ranks[index].row == queue.rows - 1) {
			problem->awaited = ROW(Entry, problem->entries, index);
		}
		describe(problem, index, &group, task);
		while (group.count--)
			cells[task++] = policy->runs_to_limits ? group.limit : group.run_time;
	}
	return cells;
}

static Int awaited_start(Problem *problem, const Int *run_times)
{
	Int start = roll_out(problem, run_times, 0);

	for (Int at = 0; start >= 0 && at < problem->runs.rows; at++)
		if (ROW(Run, problem->runs, at)->entry == problem->awaited->job)
			start = ROW(Run, problem->runs, at)->start;
	free_outputs(problem);
	return start;
}

Int pooled_start(Int capacity, Table running, Table queue, const Policy *policy)
{
	Int tasks = running.rows, start = -1;

	for (Int row = 0; row < queue.rows; row++)
		tasks += ROW(Group, queue, row)->count;
	Settings settings = {
		.queued = queue.rows, .queue_depth = tasks, .interval = 1, .backfill_depth = tasks,
		.most_plans = policy->most_plans, .window = NEVER / 2, .resolution = 1,
		.coarseness = COARSENESS, .longest_step = NEVER, .most_passes = MOST_PASSES,
		.most_starts = tasks,
	};
	Problem problem = {
		.settings = &settings, .masks = (uint8_t[]){ALLOWED}, .resources = RESOURCES, .mask_count = 1,
		.nodes = {(Int[]){0, 1, capacity, 0}, 1, WIDTH(Node) + RESOURCES, 0},
		.preemption = {(Int[]){NEVER, 0}, 1, WIDTH(PreemptionRule), 0},
		.holds.width = WIDTH(Hold), .held_nodes.width = 1,
	};
	Int each = SHAPE + WIDTH(Job) + WIDTH(Entry) + WIDTH(Run) + PART;
	Int *cells = calloc((size_t)((queue.rows + running.rows) * each + tasks), sizeof(Int));
	Rank *ranks = malloc((size_t)queue.rows * sizeof(Rank));

	if (cells && ranks) {
		for (Int row = 0; row < queue.rows; row++)
			ranks[row] = (Rank){priority_of(ROW(Group, queue, row), policy), row};
		qsort(ranks, (size_t)queue.rows, sizeof *ranks, higher_first);
		start = awaited_start(&problem, fill_in(&problem, cells, running, queue, ranks, policy));
	}
	free(cells);
	free(ranks);
	return start;
}
