/* swhen.forest._engine: check Python's arguments, and run a kernel on them. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include "forest.h"

/* Shorter calls keep the GIL: winning it back from a busy thread can take milliseconds. */
#define LEAVES_WORTH_RELEASING_THE_GIL 100000

typedef struct {
    PyObject_HEAD
    struct forest forest;
} Engine;

/* Return a new reference to `object` as an aligned, contiguous array in native byte order. */
static PyArrayObject *checked_array(PyObject *object, const char *name, int ndim, int type)
{
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_Check(object))
        PyErr_Format(PyExc_TypeError, "%s must be a NumPy array, not %s", name,
                     Py_TYPE(object)->tp_name);
    else if (PyArray_TYPE(array) != type)
        PyErr_Format(PyExc_TypeError, "%s must be %s, not %S", name,
                     type == NPY_INT32 ? "int32" : "float32", PyArray_DESCR(array));
    else if (PyArray_NDIM(array) != ndim)
        PyErr_Format(PyExc_ValueError, "%s must be %d-D, not %d-D", name, ndim,
                     PyArray_NDIM(array));
    else if (PyArray_ISCARRAY_RO(array))
        return (PyArrayObject *)Py_NewRef(object);
    else
        return (PyArrayObject *)PyArray_FromArray(array, PyArray_DescrFromType(type),
                                                  NPY_ARRAY_IN_ARRAY);
    return NULL;
}

static bool run_kernel(const struct forest *forest, const struct query *query)
{
    struct kernel kernel = forest_kernel(forest, query->n_rows, query->values != NULL);
    if ((double)query->n_rows * query->n_values * forest->n_trees < LEAVES_WORTH_RELEASING_THE_GIL)
        return kernel.run(forest, query);
    PyThreadState *thread = PyEval_SaveThread();
    bool done = kernel.run(forest, query);
    PyEval_RestoreThread(thread);
    return done;
}

/* `values` is NULL for a plain prediction. */
static PyObject *evaluate(const struct forest *forest, PyArrayObject *rows, PyArrayObject *values)
{
    npy_intp width = forest->n_features - (values != NULL);
    if (PyArray_DIM(rows, 1) != width)
        return PyErr_Format(PyExc_ValueError, "rows must have %zd columns, not %zd", width,
                            PyArray_DIM(rows, 1));
    npy_intp shape[] = {PyArray_DIM(rows, 0), values ? PyArray_DIM(values, 0) : 1};
    PyObject *results =
        PyArray_SimpleNew(values ? 2 : 1, shape, forest->fixed ? NPY_INT64 : NPY_FLOAT32);
    if (!results || shape[0] == 0 || shape[1] == 0)
        return results;

    struct query query = {
        .rows = PyArray_DATA(rows),
        .values = values ? PyArray_DATA(values) : NULL,
        .n_rows = shape[0],
        .n_values = shape[1],
        .width = width,
        .results = PyArray_DATA((PyArrayObject *)results),
    };
    if (run_kernel(forest, &query))
        return results;
    Py_DECREF(results);
    return PyErr_NoMemory();
}

static PyObject *engine_predict(PyObject *self, PyObject *argument)
{
    const struct forest *forest = &((Engine *)self)->forest;
    int type = forest->fixed ? NPY_INT32 : NPY_FLOAT32;
    PyArrayObject *rows = checked_array(argument, "rows", 2, type);
    PyObject *results = rows ? evaluate(forest, rows, NULL) : NULL;
    Py_XDECREF(rows);
    return results;
}

static PyObject *engine_sweep(PyObject *self, PyObject *const *args, Py_ssize_t n_args)
{
    if (n_args != 2)
        return PyErr_Format(PyExc_TypeError, "sweep must be given 2 arguments, not %zd", n_args);
    const struct forest *forest = &((Engine *)self)->forest;
    int type = forest->fixed ? NPY_INT32 : NPY_FLOAT32;
    PyArrayObject *rows = checked_array(args[0], "rows", 2, type);
    PyArrayObject *values = rows ? checked_array(args[1], "values", 1, type) : NULL;
    PyObject *results = values ? evaluate(forest, rows, values) : NULL;
    Py_XDECREF(values);
    Py_XDECREF(rows);
    return results;
}

static PyObject *engine_kernel(PyObject *self, PyObject *args)
{
    Py_ssize_t n_rows;
    int sweep;
    if (!PyArg_ParseTuple(args, "np", &n_rows, &sweep))
        return NULL;
    return PyUnicode_FromString(forest_kernel(&((Engine *)self)->forest, n_rows, sweep).name);
}

static PyObject *build_engine(PyTypeObject *type, struct forest forest, PyArrayObject *nodes,
                              PyArrayObject *sizes)
{
    if (PyArray_DIM(nodes, 1) * sizeof(int32_t) != sizeof(struct source_node) ||
        !source_is_sound(PyArray_DATA(nodes), PyArray_DIM(nodes, 0), PyArray_DATA(sizes),
                         PyArray_DIM(sizes, 0), forest.n_features))
        return PyErr_Format(PyExc_ValueError, "nodes must be breadth-first trees, not other data");
    Engine *engine = (Engine *)type->tp_alloc(type, 0);
    if (!engine)
        return NULL;
    forest.n_nodes = PyArray_DIM(nodes, 0);
    forest.n_trees = PyArray_DIM(sizes, 0);
    engine->forest = forest;
    if (forest_build(&engine->forest, PyArray_DATA(nodes), PyArray_DATA(sizes)))
        return (PyObject *)engine;
    Py_DECREF(engine);
    return PyErr_NoMemory();
}

static PyObject *engine_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"nodes", "sizes", "n_features", "base", "fixed", "portable", NULL};
    PyObject *given_nodes, *given_sizes;
    int n_features, fixed, portable;
    long long base;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OOiLpp", names, &given_nodes, &given_sizes,
                                     &n_features, &base, &fixed, &portable))
        return NULL;
    struct forest forest = {
        .fixed = fixed,
        .avx2 = !portable && cpu_has_avx2(),
        .base = fixed ? (union sum){.fixed = base} : (union sum){.real = to_float(base)},
        .n_features = n_features,
    };
    PyArrayObject *nodes = checked_array(given_nodes, "nodes", 2, NPY_INT32);
    PyArrayObject *sizes = nodes ? checked_array(given_sizes, "sizes", 1, NPY_INT32) : NULL;
    PyObject *engine = sizes ? build_engine(type, forest, nodes, sizes) : NULL;
    Py_XDECREF(sizes);
    Py_XDECREF(nodes);
    return engine;
}

static void engine_dealloc(PyObject *self)
{
    forest_free(&((Engine *)self)->forest);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef engine_methods[] = {
    {"predict", engine_predict, METH_O, "Return one sum per row."},
    {"sweep", (PyCFunction)(void (*)(void))engine_sweep, METH_FASTCALL,
     "Return one sum per row and value of the last feature."},
    {"kernel", engine_kernel, METH_VARARGS, "Name the kernel that would serve so many rows."},
    {0},
};

static PyTypeObject engine_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "swhen.forest._engine.Engine",
    .tp_doc = "Trees laid out for the kernels. `base` is Q16.16 if `fixed`, else float32 bits.",
    .tp_basicsize = sizeof(Engine),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = engine_new,
    .tp_dealloc = engine_dealloc,
    .tp_methods = engine_methods,
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "swhen.forest._engine",
    .m_doc = "The C half of swhen.forest.",
    .m_size = -1,
};

PyMODINIT_FUNC PyInit__engine(void)
{
    import_array();
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddType(module, &engine_type) < 0 ||
                   PyModule_AddObjectRef(module, "HAS_AVX2", cpu_has_avx2() ? Py_True : Py_False)))
        Py_CLEAR(module);
    return module;
}
