/* Choosing a job's nodes and laying out its tasks. See ../reference/fit.py. */
#include <stdlib.h>
#include <string.h>

#include "model.h"

/* The nodes chosen so far, and what they can take together. */
typedef struct {
	const Shape *shape;
	Workspace *space;
	Int wanted, nodes, tasks, gpus;
} Choice;

static inline Int cores_for(const Shape *shape, Int count, const Node *node, Int tasks, Int gpus)
{
	const Int *per = shape->amounts;
	Int threads = min(shape->threads, node->threads);
	Int cpus = max(per[CPU], max(tasks * per[count + CPU], gpus * per[2 * count + CPU]));
	Int cores = threads == 1 ? cpus : (cpus + threads - 1) / threads;

	return shape->takes_whole_nodes ? max(cores, node->capacity[CPU] / node->threads) : cores;
}

static inline Int cost(const Shape *shape, Int count, const Node *node, Int resource, Int cores,
		       Int tasks, Int gpus)
{
	const Int *per = shape->amounts + resource;
	Int amount = resource == CPU ? cores * node->threads
				     : per[0] + tasks * per[count] + gpus * per[2 * count];
	bool takes_all = shape->takes_whole_nodes;

	if (resource == MEMORY) {
		amount += shape->memory_per_cpu * cores * min(shape->threads, node->threads);
		takes_all = shape->takes_all_memory;
	}
	return takes_all ? max(amount, node->capacity[resource]) : amount;
}

static bool fits(const Shape *shape, Int count, const Node *node, const Int *free, Int tasks,
		 Int gpus)
{
	Int cores = cores_for(shape, count, node, tasks, gpus);

	for (Int resource = 0; resource < count; resource++)
		if (cost(shape, count, node, resource, cores, tasks, gpus) > free[resource])
			return false;
	return true;
}

Room room_on(const Problem *problem, const Shape *shape, Int index, const Int *free)
{
	const Node *node = ROW(Node, problem->nodes, index);
	Int count = problem->resources, gpus = min(1, shape->gpus), low = shape->min_tasks;
	Int a_task = shape->amounts[count + CPU];

	if (low > shape->max_tasks || low * a_task > free[CPU] || !fits(shape, count, node, free, low, gpus))
		return (Room){0, 0};

	/* CPUs are most often what runs out, so their bound is tried first. */
	Int high = min(shape->max_tasks, (uint32_t)free[CPU] / (uint32_t)a_task);
	for (Int tried = high; low < high; tried = (low + high + 1) / 2) {
		if (fits(shape, count, node, free, tried, gpus))
			low = tried;
		else
			high = tried - 1;
	}
	while (gpus < shape->gpus && fits(shape, count, node, free, shape->min_tasks, gpus + 1))
		gpus++;
	return (Room){low, gpus};
}

static bool is_enough_with(const Choice *choice, Int nodes, Int tasks, Int gpus)
{
	return choice->nodes + nodes >= choice->wanted &&
	       choice->tasks + tasks >= choice->shape->tasks &&
	       choice->gpus + gpus >= choice->shape->gpus;
}

static bool is_enough(const Choice *choice)
{
	return is_enough_with(choice, 0, 0, 0);
}

static bool is_accepted(const Choice *choice)
{
	return is_enough(choice) && choice->nodes <= choice->shape->max_nodes;
}

static void choose(Choice *choice, Int node)
{
	choice->space->is_chosen[node] = true;
	choice->nodes++;
	choice->tasks += choice->space->rooms[node].tasks;
	choice->gpus += choice->space->rooms[node].gpus;
}

static bool is_enough_with_set(const Choice *choice, const NodeSet *set)
{
	return is_enough_with(choice, set->end - set->first, set->tasks, set->gpus);
}

static bool is_better(const Choice *choice, const NodeSet *set, const NodeSet *best)
{
	bool suffices = is_enough_with_set(choice, set);

	if (set->weight != best->weight)
		return set->weight < best->weight;
	if (suffices != is_enough_with_set(choice, best))
		return suffices;
	return suffices ? set->tasks < best->tasks : set->tasks > best->tasks;
}

static void take_from(Choice *choice, const NodeSet *set)
{
	const Room *rooms = choice->space->rooms;
	Int alone = -1;

	for (Int node = set->first; node < set->end; node++)
		if (is_enough_with(choice, 1, rooms[node].tasks, rooms[node].gpus) &&
		    (alone < 0 || rooms[node].tasks < rooms[alone].tasks))
			alone = node;
	if (alone >= 0)
		choose(choice, alone);
	for (Int node = set->first; node < set->end && !is_enough(choice); node++)
		choose(choice, node);
}

static bool best_fit(const Problem *problem, Choice *choice, Int candidates)
{
	Workspace *space = choice->space;
	NodeSet *sets = space->sets;
	Int count = 0;

	for (Int at = 0; at < candidates; at++) {
		Int node = space->candidates[at];
		Int weight = choice->shape->is_contiguous ? 0 : ROW(Node, problem->nodes, node)->weight;

		if (!count || sets[count - 1].end != node || sets[count - 1].weight != weight)
			sets[count++] = (NodeSet){node, node, weight, 0, 0};
		sets[count - 1].end++;
		sets[count - 1].tasks += space->rooms[node].tasks;
		sets[count - 1].gpus += space->rooms[node].gpus;
	}
	while (count && !is_enough(choice) && choice->nodes < choice->shape->max_nodes) {
		NodeSet *best = sets;

		for (NodeSet *set = sets + 1; set < sets + count; set++)
			if (is_better(choice, set, best))
				best = set;
		if (choice->shape->is_contiguous && !is_enough_with_set(choice, best))
			return false;
		take_from(choice, best);
		memmove(best, best + 1, (size_t)(sets + --count - best) * sizeof *best);
	}
	return is_accepted(choice);
}

static int larger_first(const void *left, const void *right)
{
	const NodeSet *a = left, *b = right;

	if (a->gpus != b->gpus)
		return a->gpus > b->gpus ? -1 : 1;
	if (a->tasks != b->tasks)
		return a->tasks > b->tasks ? -1 : 1;
	return a->first < b->first ? -1 : 1;
}

static bool largest_fit(Choice *choice, Int candidates)
{
	Workspace *space = choice->space;

	for (Int at = 0; at < candidates; at++) {
		Int node = space->candidates[at];
		Room room = space->rooms[node];

		space->is_chosen[node] = false;
		space->sets[at] = (NodeSet){node, node + 1, 0, room.tasks, room.gpus};
	}
	qsort(space->sets, (size_t)candidates, sizeof *space->sets, larger_first);
	for (Int at = 0; at < candidates && !is_enough(choice); at++)
		choose(choice, space->sets[at].first);
	return is_accepted(choice);
}

/* How many more tasks fit in the cores that the fewest would have. */
static Int gap(const Problem *problem, const Choice *choice, Int index)
{
	const Shape *shape = choice->shape;
	Int threads = min(shape->threads, ROW(Node, problem->nodes, index)->threads);
	Int a_task = shape->amounts[problem->resources + CPU];

	if (threads <= a_task)
		return 0;
	Int idle_threads = (threads - shape->min_tasks * a_task % threads) % threads;

	return min(idle_threads / a_task, choice->space->rooms[index].tasks - shape->min_tasks);
}

/* There must be one. */
static Int next_chosen(const Problem *problem, const Workspace *space, Int from)
{
	const uint8_t *found = memchr(space->is_chosen + from, true, (size_t)(problem->nodes.rows - from));

	return found - space->is_chosen;
}

static void lay_out(const Problem *problem, const Choice *choice)
{
	const Shape *shape = choice->shape;
	Workspace *space = choice->space;
	Int count = problem->resources, least_gpus = min(1, shape->gpus);
	Int spare_tasks = max(0, shape->tasks - choice->nodes * shape->min_tasks);
	Int spare_gpus = max(0, shape->gpus - choice->nodes), fillers = 0;

	for (Int index = 0, seen = 0; seen < choice->nodes && fillers < spare_tasks; index++) {
		index = next_chosen(problem, space, index);
		fillers = min(spare_tasks, fillers + gap(problem, choice, index));
		seen++;
	}
	spare_tasks -= fillers;
	space->parts.rows = 0;
	for (Int index = 0; space->parts.rows < choice->nodes; index++) {
		index = next_chosen(problem, space, index);
		const Node *node = ROW(Node, problem->nodes, index);
		Part *part = ROW(Part, space->parts, space->parts.rows++);
		Int least_tasks = shape->min_tasks + min(gap(problem, choice, index), fillers);
		Int tasks = min(space->rooms[index].tasks, least_tasks + spare_tasks);
		Int gpus = min(space->rooms[index].gpus, least_gpus + spare_gpus);
		Int cores = cores_for(shape, count, node, tasks, gpus);

		fillers -= least_tasks - shape->min_tasks;
		spare_tasks -= tasks - least_tasks;
		spare_gpus -= gpus - least_gpus;
		part->node = index;
		for (Int resource = 0; resource < count; resource++)
			part->amounts[resource] = cost(shape, count, node, resource, cores, tasks, gpus);
	}
}

/* From the workspace's rooms, which are empty for the nodes that the job may not use. */
bool choose_nodes(const Problem *problem, const Probe *probe, Workspace *space)
{
	const Shape *shape = probe->shape;
	Choice required = {.shape = shape, .space = space};
	const Room *rooms = space->rooms;
	const uint8_t *mask = probe->mask;
	Int nodes = problem->nodes.rows, candidates = 0;

	memset(space->is_chosen, 0, (size_t)nodes);
	for (Int node = 0; node < nodes; node++) {
		if (!rooms[node].tasks) {
			if (mask[node] == REQUIRED)
				return false;
		} else if (mask[node] == REQUIRED) {
			choose(&required, node);
		} else {
			space->candidates[candidates++] = node;
		}
	}
	if (required.nodes + candidates < shape->min_nodes)
		return false;
	required.wanted = min(shape->wanted_nodes, required.nodes + candidates);

	Choice choice = required;
	if (shape->prefers_least_loaded || !best_fit(problem, &choice, candidates)) {
		choice = required;
		if (shape->is_contiguous || !largest_fit(&choice, candidates))
			return false;
	}
	lay_out(problem, &choice);
	return true;
}
