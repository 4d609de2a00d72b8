/*
 * swhen.sched._model: the scheduler model over NumPy's arrays. ../engine.py is its only caller,
 * and vouches for every index in the tables. Their widths are checked here.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "model.h"

#define MAX_BUFFERS 24
#define ANY_WIDTH -1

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
	Table *outputs[] = {&problem.runs, &problem.parts, &problem.holds, &problem.held_nodes};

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
	for (size_t each = 0; each < sizeof outputs / sizeof *outputs; each++)
		if (outputs[each]->capacity)
			free(outputs[each]->cells);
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

static PyMethodDef functions[] = {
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
