/* swhen.dispatch._schedules: check Python's arguments, and apply them to every machine's schedule.
 *
 * Reading an argument can run Python code, so each method reads them all before it looks at a
 * schedule. Nothing here releases the GIL. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include "schedule.h"

typedef struct {
    PyObject_HEAD
    uint32_t machines, depth, alpha;
    struct schedule schedules[MAX_MACHINES]; /* The first owns the slots of all. */
} Schedules;

static bool read_number(PyObject *object, const char *name, uint32_t least, uint32_t most,
                        uint32_t *number)
{
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (value >= least && value <= most) {
        *number = value;
        return true;
    }
    if (!PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "%s must be from %u to %u, not %S", name, least, most,
                     object);
    return false;
}

static bool read_per_machine(const Schedules *self, PyObject *object, const char *plural,
                             const char *name, uint32_t least, uint32_t most, uint32_t *numbers)
{
    PyObject *tuple = PySequence_Tuple(object);
    if (!tuple)
        return false;
    bool sound = PyTuple_GET_SIZE(tuple) == self->machines;
    if (!sound)
        PyErr_Format(PyExc_ValueError, "%s must number %u, one for each machine, not %zd", plural,
                     self->machines, PyTuple_GET_SIZE(tuple));
    for (uint32_t m = 0; sound && m < self->machines; m++)
        sound = read_number(PyTuple_GET_ITEM(tuple, m), name, least, most, &numbers[m]);
    Py_DECREF(tuple);
    return sound;
}

/* A mask can be wider than any C integer, so it is read a word at a time. */
static bool read_mask(const Schedules *self, PyObject *object, bool *allowed)
{
    PyObject *rest = PyNumber_Index(object);
    for (uint32_t m = 0; rest && m < self->machines;) {
        uint64_t word = PyLong_AsUnsignedLongLongMask(rest);
        int bits = 0;
        while (bits < 64 && m < self->machines)
            allowed[m++] = word >> bits++ & 1;
        PyObject *shift = PyLong_FromLong(bits);
        Py_SETREF(rest, shift ? PyNumber_Rshift(rest, shift) : NULL);
        Py_XDECREF(shift);
    }
    bool sound = rest && PyObject_Not(rest);
    if (rest && !sound)
        PyErr_Format(PyExc_ValueError, "a mask must have at most %u bits, not be %S",
                     self->machines, object);
    Py_XDECREF(rest);
    return sound;
}

static bool count_is(const char *method, Py_ssize_t wanted, Py_ssize_t given)
{
    if (given != wanted)
        PyErr_Format(PyExc_TypeError, "%s must be given %zd arguments, not %zd", method, wanted,
                     given);
    return given == wanted;
}

static PyObject *placement(const Schedules *self, int machine, uint64_t cost, const uint32_t *times)
{
    PyObject *tuple = PyTuple_New(self->machines);
    for (uint32_t m = 0; tuple && m < self->machines; m++) {
        PyObject *time = PyLong_FromLong(times[m]);
        if (time)
            PyTuple_SET_ITEM(tuple, m, time);
        else
            Py_CLEAR(tuple);
    }
    PyObject *chosen = machine < 0 ? Py_NewRef(Py_None) : PyLong_FromLong(machine);
    return Py_BuildValue("NKN", chosen, (unsigned long long)cost, tuple);
}

/* `args` starts with the job's id, weight and mask. */
static PyObject *place(Schedules *self, PyObject *const *args, const uint32_t *times)
{
    uint32_t job, weight;
    bool allowed[MAX_MACHINES];
    if (!read_number(args[0], "a job's id", 0, UINT32_MAX, &job) ||
        !read_number(args[1], "a weight", 1, UINT8_MAX, &weight) ||
        !read_mask(self, args[2], allowed))
        return NULL;

    int chosen = -1;
    struct offer best = {0};
    for (uint32_t m = 0; m < self->machines; m++) {
        const struct schedule *schedule = &self->schedules[m];
        if (schedule_find(schedule, job) >= 0)
            return PyErr_Format(PyExc_ValueError, "job %u is listed already", job);
        if (!allowed[m] || schedule->length == (int)self->depth)
            continue;
        struct offer offer = schedule_offer(schedule, weight, times[m]);
        if (chosen < 0 || offer.cost < best.cost) {
            chosen = m;
            best = offer;
        }
    }
    if (chosen >= 0)
        schedule_insert(&self->schedules[chosen], best.position, job, weight, times[chosen],
                        self->alpha);
    return placement(self, chosen, best.cost, times);
}

static PyObject *schedules_submit(PyObject *object, PyObject *const *args, Py_ssize_t n_args)
{
    Schedules *self = (Schedules *)object;
    uint32_t times[MAX_MACHINES];
    if (!count_is("submit", 4, n_args) ||
        !read_per_machine(self, args[3], "times", "a time", 1, UINT16_MAX, times))
        return NULL;
    return place(self, args, times);
}

static PyObject *schedules_zip(PyObject *object, PyObject *const *args, Py_ssize_t n_args)
{
    Schedules *self = (Schedules *)object;
    uint32_t scales[MAX_MACHINES], times[MAX_MACHINES];
    if (!count_is("zip", 5, n_args) ||
        !read_per_machine(self, args[4], "scales", "a scale", 0, UINT32_MAX, scales))
        return NULL;
    PyArrayObject *sums = (PyArrayObject *)args[3];
    if (!PyArray_Check(args[3]) || PyArray_TYPE(sums) != NPY_INT64 || !PyArray_ISCARRAY_RO(sums) ||
        PyArray_SIZE(sums) != self->machines)
        return PyErr_Format(PyExc_TypeError, "sums must be a plain int64 array of %u, not %R",
                            self->machines, args[3]);
    for (uint32_t m = 0; m < self->machines; m++)
        times[m] = zip_time(((const int64_t *)PyArray_DATA(sums))[m], scales[m]);
    return place(self, args, times);
}

/* Takes over the reference to `item`, which may be NULL. On failure, *list becomes NULL. */
static void append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *schedules_advance(PyObject *object, PyObject *argument)
{
    Schedules *self = (Schedules *)object;
    uint32_t ticks;
    if (!read_number(argument, "ticks", 0, UINT32_MAX, &ticks))
        return NULL;
    PyObject *releases = PyList_New(0);
    for (uint32_t m = 0; m < self->machines; m++) {
        struct schedule *schedule = &self->schedules[m];
        for (uint32_t tick = 0; releases && schedule->length && tick < ticks;) {
            tick += schedule_work(schedule, ticks - tick);
            struct slot head = schedule->slots[0];
            if (head.work == head.due) {
                schedule_remove(schedule, 0);
                append(&releases, Py_BuildValue("III", tick, m, head.job));
            }
        }
    }
    return releases;
}

static PyObject *schedules_cancel(PyObject *object, PyObject *argument)
{
    Schedules *self = (Schedules *)object;
    uint32_t job;
    if (!read_number(argument, "a job's id", 0, UINT32_MAX, &job))
        return NULL;
    for (uint32_t m = 0; m < self->machines; m++) {
        int position = schedule_find(&self->schedules[m], job);
        if (position >= 0) {
            schedule_remove(&self->schedules[m], position);
            Py_RETURN_TRUE;
        }
    }
    Py_RETURN_FALSE;
}

static PyObject *schedules_slots(PyObject *object, PyObject *argument)
{
    Schedules *self = (Schedules *)object;
    uint32_t machine;
    if (!read_number(argument, "a machine", 0, self->machines - 1, &machine))
        return NULL;
    const struct schedule *schedule = &self->schedules[machine];
    PyObject *slots = PyList_New(0);
    for (int k = 0; slots && k < schedule->length; k++) {
        struct slot slot = schedule->slots[k];
        append(&slots, Py_BuildValue("IBHH", slot.job, slot.weight, slot.time, slot.work));
    }
    return slots;
}

static PyObject *schedules_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"machines", "depth", "alpha", NULL};
    PyObject *given[3];
    uint32_t machines, depth, alpha;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OOO", names, given, given + 1, given + 2) ||
        !read_number(given[0], "machines", 1, MAX_MACHINES, &machines) ||
        !read_number(given[1], "depth", 1, MAX_DEPTH, &depth) ||
        !read_number(given[2], "alpha", 0, ONE, &alpha))
        return NULL;
    struct slot *slots = PyMem_Calloc(machines * depth, sizeof *slots);
    if (!slots)
        return PyErr_NoMemory();
    Schedules *self = (Schedules *)type->tp_alloc(type, 0);
    if (!self) {
        PyMem_Free(slots);
        return NULL;
    }
    self->machines = machines;
    self->depth = depth;
    self->alpha = alpha;
    for (uint32_t m = 0; m < machines; m++)
        self->schedules[m].slots = slots + m * depth;
    return (PyObject *)self;
}

static void schedules_dealloc(PyObject *self)
{
    PyMem_Free(((Schedules *)self)->schedules[0].slots);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef schedules_methods[] = {
    {"submit", (PyCFunction)(void (*)(void))schedules_submit, METH_FASTCALL,
     "List a job whose times are known. Return (machine, cost, times)."},
    {"zip", (PyCFunction)(void (*)(void))schedules_zip, METH_FASTCALL,
     "List a job whose times are a forest's sums, scaled. Return (machine, cost, times)."},
    {"advance", schedules_advance, METH_O, "Return (tick, machine, job) for each release."},
    {"cancel", schedules_cancel, METH_O, "Take a job off its list, and say if it was on one."},
    {"slots", schedules_slots, METH_O, "Return (job, weight, time, work) for a machine's slots."},
    {0},
};

static PyTypeObject schedules_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "swhen.dispatch._schedules.Schedules",
    .tp_doc = "A virtual schedule for each machine.",
    .tp_basicsize = sizeof(Schedules),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = schedules_new,
    .tp_dealloc = schedules_dealloc,
    .tp_methods = schedules_methods,
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "swhen.dispatch._schedules",
    .m_doc = "The C half of swhen.dispatch.",
    .m_size = -1,
};

PyMODINIT_FUNC PyInit__schedules(void)
{
    import_array();
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddType(module, &schedules_type) < 0)
        Py_CLEAR(module);
    return module;
}
