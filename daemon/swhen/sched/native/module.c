/*
 * swhen.sched._model: the scheduler model over NumPy's arrays. Its only callers, in the folder
 * above, vouch for every index in the tables. Their widths are checked here.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "controller.h"

#define MAX_BUFFERS 24
#define ANY_WIDTH -1
#define CAPSULE_NAME "swhen.sched.controller"

typedef struct {
	Py_buffer views[MAX_BUFFERS];
	int count;
	bool has_failed;
} Buffers;

/* A two-dimensional array. After a failure this and every later table are empty. */
static Table borrow(Buffers *buffers, PyObject *array, Int width, Py_ssize_t item_size)
{
	Py_buffer *view = &buffers->views[buffers->count];

	if (buffers->has_failed || PyObject_GetBuffer(array, view, PyBUF_ND)) {
		buffers->has_failed = true;
		return (Table){0};
	}
	buffers->count++;
	if (view->ndim != 2 || view->itemsize != item_size ||
	    (width != ANY_WIDTH && view->shape[1] != width)) {
		PyErr_Format(PyExc_ValueError, "table %d has the wrong shape or type", buffers->count);
		buffers->has_failed = true;
		return (Table){0};
	}
	return (Table){view->buf, view->shape[0], view->shape[1], 0};
}

static Table borrow_item(Buffers *buffers, PyObject *tuple, Py_ssize_t index, Int width)
{
	PyObject *array = buffers->has_failed ? NULL : PyTuple_GetItem(tuple, index);

	buffers->has_failed |= !array;
	return borrow(buffers, array, width, sizeof(Int));
}

static void release(Buffers *buffers)
{
	while (buffers->count)
		PyBuffer_Release(&buffers->views[--buffers->count]);
}

static Problem borrow_problem(Buffers *buffers, PyObject *tables)
{
	Problem problem = {0};

	problem.settings = (Settings *)borrow_item(buffers, tables, 0, WIDTH(Settings)).cells;
	problem.nodes = borrow_item(buffers, tables, 1, ANY_WIDTH);
	problem.resources = problem.nodes.width - WIDTH(Node);
	problem.shapes = borrow_item(buffers, tables, 3, WIDTH(Shape) + 3 * problem.resources);
	problem.charges = borrow_item(buffers, tables, 4, WIDTH(Charge));
	problem.dependencies = borrow_item(buffers, tables, 5, WIDTH(Dependency));
	problem.jobs = borrow_item(buffers, tables, 6, WIDTH(Job));
	problem.entries = borrow_item(buffers, tables, 7, WIDTH(Entry));
	problem.preemption = borrow_item(buffers, tables, 8, ANY_WIDTH);
	problem.runs = borrow_item(buffers, tables, 9, WIDTH(Run));
	problem.parts = borrow_item(buffers, tables, 10, WIDTH(Part) + problem.resources);
	problem.holds = borrow_item(buffers, tables, 11, WIDTH(Hold));
	problem.held_nodes = borrow_item(buffers, tables, 12, 1);

	Table masks = borrow(buffers, PyTuple_GetItem(tables, 2), problem.nodes.rows, 1);
	problem.masks = (uint8_t *)masks.cells;
	problem.mask_count = masks.rows;
	return problem;
}

static PyObject *bytes_of(Table table)
{
	return PyBytes_FromStringAndSize((char *)table.cells,
					 table.rows * table.width * (Py_ssize_t)sizeof(Int));
}

static PyObject *call_roll_out(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	PyObject *tables, *run_times, *result = NULL;
	long long phase;
	Buffers buffers = {0};

	if (!PyArg_ParseTuple(arguments, "O!OL", &PyTuple_Type, &tables, &run_times, &phase))
		return NULL;
	Problem problem = borrow_problem(&buffers, tables);
	Table times = borrow(&buffers, run_times, 1, sizeof(Int));

	if (!buffers.has_failed) {
		long long horizon;

		Py_BEGIN_ALLOW_THREADS
		horizon = roll_out(&problem, times.cells, phase);
		Py_END_ALLOW_THREADS
		result = horizon < 0 ? PyErr_NoMemory()
				     : Py_BuildValue("LNNNN", horizon, bytes_of(problem.runs),
						     bytes_of(problem.parts), bytes_of(problem.holds),
						     bytes_of(problem.held_nodes));
	}
	free_outputs(&problem);
	release(&buffers);
	return result;
}

static PyObject *call_earliest(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	PyObject *tables, *events, *job, *mask, *result = NULL;
	Buffers buffers = {0};
	Workspace space = {0};
	Timeline timeline = {0};
	Probe probe = {0};
	long long rank, limit, not_before, not_after, reservation, class;

	if (!PyArg_ParseTuple(arguments, "O!O!O!S(LLLLLL)", &PyTuple_Type, &tables, &PyTuple_Type, &events,
			      &PyTuple_Type, &job, &mask, &rank, &limit, &not_before, &not_after,
			      &reservation, &class))
		return NULL;
	Problem problem = borrow_problem(&buffers, tables);
	timeline.free = borrow_item(&buffers, events, 0, problem.resources);
	timeline.running = borrow_item(&buffers, events, 1, 1);
	timeline.events = borrow_item(&buffers, events, 2, WIDTH(Event));
	timeline.reservations = borrow_item(&buffers, events, 3, WIDTH(Event));
	probe.terms = (ProbeTerms){rank, limit, not_before, not_after, reservation, class};
	probe.shape = (Shape *)borrow_item(&buffers, job, 0, problem.shapes.width).cells;
	probe.charges = borrow_item(&buffers, job, 1, WIDTH(Charge));
	probe.mask = (uint8_t *)PyBytes_AS_STRING(mask);

	if (buffers.has_failed) {
		/* The error is set. */
	} else if (PyBytes_GET_SIZE(mask) != problem.nodes.rows) {
		PyErr_SetString(PyExc_ValueError, "a mask must have a byte for each node");
	} else if (!open_workspace(&space, &problem)) {
		PyErr_NoMemory();
	} else {
		long long time = earliest(&problem, &timeline, &probe, &space);

		result = Py_BuildValue("LN", time, bytes_of(space.parts));
	}
	close_workspace(&space);
	release(&buffers);
	return result;
}

/* A controller, and the arrays that it borrows for as long as it lives. */
typedef struct {
	Buffers buffers;
	Problem problem;
	Controller controller;
} Capsule;

static void free_capsule(Capsule *self)
{
	if (self->controller.state.problem)
		close_controller(&self->controller);
	free_outputs(&self->problem);
	release(&self->buffers);
	free(self);
}

static void destroy_capsule(PyObject *capsule)
{
	free_capsule(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

static int to_controller(PyObject *capsule, void *controller)
{
	Capsule *self = PyCapsule_GetPointer(capsule, CAPSULE_NAME);

	if (self)
		*(Controller **)controller = &self->controller;
	return self != NULL;
}

static PyObject *call_open_controller(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	PyObject *tables, *result = NULL;
	Capsule *self;

	if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &tables))
		return NULL;
	if (!(self = calloc(1, sizeof *self)))
		return PyErr_NoMemory();
	self->problem = borrow_problem(&self->buffers, tables);
	if (!self->buffers.has_failed)
		result = open_controller(&self->controller, &self->problem)
				 ? PyCapsule_New(self, CAPSULE_NAME, destroy_capsule)
				 : PyErr_NoMemory();
	if (!result)
		free_capsule(self);
	return result;
}

static PyObject *call_end_task(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	Controller *controller;
	long long task;

	if (!PyArg_ParseTuple(arguments, "O&L", to_controller, &controller, &task))
		return NULL;
	end_task(controller, task);
	Py_RETURN_NONE;
}

static PyObject *call_has_room(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	Controller *controller;
	long long now, entry;

	if (!PyArg_ParseTuple(arguments, "O&LL", to_controller, &controller, &now, &entry))
		return NULL;
	return PyBool_FromLong(has_room(controller, now, entry));
}

/* The last runs, from `first` on, and their parts. */
static PyObject *runs_from(const Problem *problem, Int first)
{
	Table runs = problem->runs, parts = problem->parts;
	Int first_part = first < runs.rows ? ROW(Run, runs, first)->first_part : parts.rows;

	runs = (Table){ROW(Int, runs, first), runs.rows - first, runs.width, 0};
	parts = (Table){ROW(Int, parts, first_part), parts.rows - first_part, parts.width, 0};
	return Py_BuildValue("NN", bytes_of(runs), bytes_of(parts));
}

static PyObject *call_schedule(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	PyObject *array, *result = NULL;
	Controller *controller;
	Buffers buffers = {0};
	long long now;
	int backfills;

	if (!PyArg_ParseTuple(arguments, "O&LOp", to_controller, &controller, &now, &array, &backfills))
		return NULL;
	Table queue = borrow(&buffers, array, 1, sizeof(Int));
	const RollOut *state = &controller->state;

	if (!buffers.has_failed) {
		Int first = schedule(controller, now, queue, backfills);

		result = first < 0 ? PyErr_NoMemory()
				   : Py_BuildValue("NLL", runs_from(state->problem, first),
						   (long long)state->timeline.running.rows,
						   (long long)state->wake);
	}
	release(&buffers);
	return result;
}

static PyObject *call_pooled_start(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	PyObject *tables, *result = NULL;
	long long capacity, wait_power, size_power, most_plans, runs_to_limits;
	Buffers buffers = {0};

	if (!PyArg_ParseTuple(arguments, "LO!(LLLL)", &capacity, &PyTuple_Type, &tables, &wait_power,
			      &size_power, &most_plans, &runs_to_limits))
		return NULL;
	Policy policy = {wait_power, size_power, most_plans, runs_to_limits};
	Table running = borrow_item(&buffers, tables, 0, WIDTH(Group));
	Table queue = borrow_item(&buffers, tables, 1, WIDTH(Group));

	if (!buffers.has_failed) {
		long long start = pooled_start(capacity, running, queue, &policy);

		result = start < 0 ? PyErr_NoMemory() : PyLong_FromLongLong(start);
	}
	release(&buffers);
	return result;
}

static PyObject *call_running(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	Controller *controller;

	if (!PyArg_ParseTuple(arguments, "O&", to_controller, &controller))
		return NULL;
	keep_only_running(controller);
	return runs_from(controller->state.problem, 0);
}

static PyMethodDef functions[] = {
	{"open_controller", call_open_controller, METH_VARARGS, NULL},
	{"end_task", call_end_task, METH_VARARGS, NULL},
	{"has_room", call_has_room, METH_VARARGS, NULL},
	{"schedule", call_schedule, METH_VARARGS, NULL},
	{"running", call_running, METH_VARARGS, NULL},
	{"pooled_start", call_pooled_start, METH_VARARGS, NULL},
	{"roll_out", call_roll_out, METH_VARARGS, NULL},
	{"earliest", call_earliest, METH_VARARGS, NULL},
	{0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "swhen.sched._model",
					.m_methods = functions};

PyMODINIT_FUNC PyInit__model(void)
{
	return PyModule_Create(&definition);
}
