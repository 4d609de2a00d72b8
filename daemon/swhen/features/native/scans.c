/* swhen.features._scans: the readings that pass over every waiting or running job.
 *
 * Each takes the columns of a JobColumns as arrays of doubles, and how many of their rows to read.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { MAX_COLUMNS = 8, GROUPS = 6, BLOCK = 128 };

struct table {
    Py_buffer views[MAX_COLUMNS];
    const double *columns[MAX_COLUMNS];
    int opened;
};

static void close_table(struct table *table)
{
    while (table->opened)
        PyBuffer_Release(&table->views[--table->opened]);
}

/* Add a column of at least `rows` doubles. On failure, the whole table is closed. */
static bool add_column(struct table *table, PyObject *column, Py_ssize_t rows)
{
    Py_buffer *view = &table->views[table->opened];
    if (PyObject_GetBuffer(column, view, PyBUF_FORMAT | PyBUF_C_CONTIGUOUS) == 0) {
        table->columns[table->opened++] = view->buf;
        if (strcmp(view->format, "d") == 0 && rows >= 0 && view->len / view->itemsize >= rows)
            return true;
        PyErr_Format(PyExc_ValueError, "a column must have %zd doubles or more", rows);
    }
    close_table(table);
    return false;
}

static bool open_table(struct table *table, PyObject *columns, int width, Py_ssize_t rows)
{
    table->opened = 0;
    if (PyTuple_GET_SIZE(columns) != width) {
        PyErr_Format(PyExc_ValueError, "there must be %d columns", width);
        return false;
    }
    for (int index = 0; index < width; index++)
        if (!add_column(table, PyTuple_GET_ITEM(columns, index), rows))
            return false;
    return true;
}

enum { QUEUED, CLASS, OWNER, WIDTH, LIMIT, TRAITS };

/* A byte for each group: 1 if the row is in it. Up to 255 of these can be added as one number. */
static inline uint64_t groups_of(const double *const *column, Py_ssize_t row, const double *job)
{
    uint64_t rival = column[CLASS][row] == job[CLASS], own = column[OWNER][row] == job[OWNER];
    uint64_t narrower = rival & (column[WIDTH][row] <= job[WIDTH]);
    uint64_t smaller = narrower & (column[LIMIT][row] <= job[LIMIT]);
    uint64_t larger =
        rival & (column[WIDTH][row] >= job[WIDTH]) & (column[LIMIT][row] >= job[LIMIT]);
    return rival | narrower << 8 | smaller << 16 | larger << 24 | own << 32 |
           (own & smaller & larger) << 40;
}

static inline Py_ssize_t members(uint64_t groups, int group)
{
    return groups >> 8 * group & 0xFF;
}

/* When a group's member of this rank queued. `blocks` counts the members of each BLOCK rows. */
static double queued_at(const double *const *column, const double *job, const uint64_t *blocks,
                        int group, Py_ssize_t rank)
{
    Py_ssize_t row = 0;
    for (; members(*blocks, group) <= rank; blocks++, row += BLOCK)
        rank -= members(*blocks, group);
    while ((rank -= members(groups_of(column, row, job), group)) >= 0)
        row++;
    return column[QUEUED][row];
}

static PyObject *backlog(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *columns;
    Py_ssize_t rows;
    double job[TRAITS] = {0};
    struct table table;
    if (!PyArg_ParseTuple(arguments, "O!n(dddd)", &PyTuple_Type, &columns, &rows, &job[CLASS],
                          &job[OWNER], &job[WIDTH], &job[LIMIT]) ||
        !open_table(&table, columns, TRAITS, rows))
        return NULL;
    uint64_t *blocks = PyMem_New(uint64_t, rows / BLOCK + 1);
    if (!blocks) {
        close_table(&table);
        return PyErr_NoMemory();
    }

    Py_ssize_t counts[GROUPS] = {0};
    for (Py_ssize_t first = 0; first < rows; first += BLOCK) {
        uint64_t sum = 0;
        for (Py_ssize_t row = first, end = Py_MIN(rows, first + BLOCK); row < end; row++)
            sum += groups_of(table.columns, row, job);
        blocks[first / BLOCK] = sum;
        for (int group = 0; group < GROUPS; group++)
            counts[group] += members(sum, group);
    }

    PyObject *result = PyList_New(GROUPS);
    for (int group = 0; result && group < GROUPS; group++) {
        Py_ssize_t count = counts[group], ranks[] = {0, count / 2, count - 1};
        double times[3] = {0};
        for (int index = 0; count && index < 3; index++)
            times[index] = queued_at(table.columns, job, blocks, group, ranks[index]);
        PyObject *item = Py_BuildValue("nddd", count, times[0], times[1], times[2]);
        if (item)
            PyList_SET_ITEM(result, group, item);
        else
            Py_CLEAR(result);
    }
    PyMem_Free(blocks);
    close_table(&table);
    return result;
}

enum { SINCE, PLACEMENT, AMOUNT, USER, BY_LIMIT, BY_GUESS, EXPIRES, OVERLAPS };

/* Add the column that has an overlap for each placement. On failure, the whole table is closed. */
static bool add_overlaps(struct table *table, PyObject *overlaps, Py_ssize_t rows)
{
    if (!add_column(table, overlaps, 0))
        return false;
    double placements = (double)(table->views[OVERLAPS].len / (Py_ssize_t)sizeof(double));
    for (Py_ssize_t row = 0; row < rows; row++) {
        double placement = table->columns[PLACEMENT][row];
        if (!(placement >= 0 && placement < placements)) {
            close_table(table);
            PyErr_Format(PyExc_IndexError, "row %zd has a placement with no overlap", row);
            return false;
        }
    }
    return true;
}

/* The part of a job's amount that falls on the pool. */
static inline double share(const double *const *column, Py_ssize_t row)
{
    return column[AMOUNT][row] * column[OVERLAPS][(Py_ssize_t)column[PLACEMENT][row]];
}

/* An index in place of a branch, which a queue's variety would defeat. */
static inline double either(bool condition, double if_true, double if_false)
{
    return (double[]){if_false, if_true}[condition];
}

static inline double guess(const double *const *column, Py_ssize_t row, double now)
{
    return either(column[EXPIRES][row] > now, column[BY_GUESS][row], column[BY_LIMIT][row]);
}

static PyObject *demand(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *columns, *overlaps;
    Py_ssize_t rows, own = 0;
    double now, fresh_since, available, need, user;
    struct table table;
    if (!PyArg_ParseTuple(arguments, "O!nOddddd", &PyTuple_Type, &columns, &rows, &overlaps, &now,
                          &fresh_since, &available, &need, &user) ||
        !open_table(&table, columns, OVERLAPS, rows) || !add_overlaps(&table, overlaps, rows))
        return NULL;

    const double *const *column = table.columns;
    double all = 0, fresh = 0, blocked = 0, work[2] = {0}, narrow_work[2] = {0};
    for (Py_ssize_t row = 0; row < rows; row++) {
        double asked = share(column, row), narrow = either(asked <= need, asked, 0);
        double limit = column[BY_LIMIT][row], guessed = guess(column, row, now);
        all += asked;
        if (column[SINCE][row] >= fresh_since)
            fresh += asked;
        if (blocked == 0 && asked > available)
            blocked = asked;
        own += column[USER][row] == user;
        work[0] += asked * limit;
        work[1] += asked * guessed;
        narrow_work[0] += narrow * limit;
        narrow_work[1] += narrow * guessed;
    }
    if (blocked == 0 && rows)
        blocked = share(column, 0);
    close_table(&table);
    return Py_BuildValue("dddn((dd)(dd))", all, fresh, blocked, own, work[0], narrow_work[0],
                         work[1], narrow_work[1]);
}

/* How long a running job has left, by its limit and as guessed. */
static inline void time_left(const double *const *column, Py_ssize_t row, double now, double *left)
{
    double elapsed = now - column[SINCE][row];
    left[0] = Py_MAX(column[BY_LIMIT][row] - elapsed, 1);
    left[1] = Py_MIN(Py_MAX(guess(column, row, now) - elapsed, elapsed / 2), left[0]);
}

/* A running job: in how long it ends, and how much it then gives back. */
struct ending {
    double time, amount;
};

/* When endings that add up to `wanted` have come, or the last. There must be one at least.
 * This is quickselect by weight, and reorders them. */
static double time_to_gather(struct ending *endings, Py_ssize_t count, double wanted)
{
    for (;;) {
        double pivot = endings[count / 2].time, before = 0, at = 0;
        Py_ssize_t earlier = 0, later = count;
        for (Py_ssize_t next = 0; next < later;) {
            struct ending ending = endings[next];
            if (ending.time < pivot) {
                before += ending.amount;
                endings[next++] = endings[earlier];
                endings[earlier++] = ending;
            } else if (ending.time > pivot) {
                endings[next] = endings[--later];
                endings[later] = ending;
            } else {
                at += endings[next++].amount;
            }
        }
        if (earlier && wanted <= before) {
            count = earlier;
        } else if (wanted <= before + at || later == count) {
            return pivot;
        } else {
            wanted -= before + at;
            endings += later;
            count -= later;
        }
    }
}

enum { BASES = 2, LACKS = 4 };

static PyObject *supply(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *columns, *overlaps;
    Py_ssize_t rows, own_ahead, holders = 0, own = 0;
    double now, user, lacks[LACKS];
    struct table table;
    if (!PyArg_ParseTuple(arguments, "O!nOd(dddd)dn", &PyTuple_Type, &columns, &rows, &overlaps,
                          &now, &lacks[0], &lacks[1], &lacks[2], &lacks[3], &user, &own_ahead) ||
        !open_table(&table, columns, OVERLAPS, rows) || !add_overlaps(&table, overlaps, rows))
        return NULL;
    struct ending *owned = PyMem_New(struct ending, (BASES + 1) * rows + 1);
    if (!owned) {
        close_table(&table);
        return PyErr_NoMemory();
    }

    const double *const *column = table.columns;
    struct ending *endings[BASES] = {owned + rows, owned + 2 * rows};
    double work[BASES] = {0}, waits[BASES][LACKS] = {0};
    for (Py_ssize_t row = 0; row < rows; row++) {
        double held = share(column, row), left[BASES];
        time_left(column, row, now, left);
        if (column[USER][row] == user)
            owned[own++] = (struct ending){left[1], 1};
        for (int basis = 0; basis < BASES; basis++) {
            endings[basis][holders] = (struct ending){left[basis], held};
            work[basis] += held * left[basis];
        }
        holders += held > 0;
    }
    close_table(&table);

    for (int basis = 0; holders && basis < BASES; basis++)
        for (int index = 0; index < LACKS; index++)
            if (lacks[index] > 0)
                waits[basis][index] = time_to_gather(endings[basis], holders, lacks[index]);
    double turn = own ? time_to_gather(owned, own, own_ahead % own + 1) : 0;
    PyMem_Free(owned);
    return Py_BuildValue("nd((d(dddd))(d(dddd)))", own, turn, work[0], waits[0][0], waits[0][1],
                         waits[0][2], waits[0][3], work[1], waits[1][0], waits[1][1], waits[1][2],
                         waits[1][3]);
}

/* Jobs that a roll-out takes as alike. The times are sums, weighted by the amounts. */
struct sum {
    double count, amount, times[BASES], waited;
};

enum { UNMERGED = 32, BINS = 256, MOST_TASKS = 6, GROUP_WIDTH = 5 };

/* Waiting jobs are alike within a factor of 2 in size and of 4 in limit, and running ones within
 * about a quarter of the time that they have left. */
static int bin_of(bool are_running, double amount, const double *times)
{
    if (are_running)
        return Py_MIN((int)(4 * log(times[1] + 60)), BINS - 1);
    return 16 * (ilogb(1 + amount) % 16) + Py_MIN(ilogb(1 + times[0]) / 2, 15);
}

/* A row of sched/pooled.py's Group. Many jobs become a few that are wider, or else longer. */
static void write_group(int64_t *cells, const struct sum *sum, bool are_running, double capacity)
{
    double count = are_running ? 1 : Py_MIN(sum->count, MOST_TASKS), all = sum->amount / count;
    double widest = are_running ? capacity : Py_MAX(sum->amount / sum->count, capacity / 8);
    double amount = Py_MIN(all, widest);
    cells[0] = (int64_t)count;
    cells[1] = are_running ? (int64_t)(amount + 1e-6) : Py_MAX(llround(amount), 1);
    for (int basis = 0; basis < BASES; basis++)
        cells[2 + basis] = llround(fmin(fmax(sum->times[basis] / count / amount, 1), 1e9));
    cells[4] = llround(fmax(sum->waited / sum->amount, 0));
}

static PyObject *groups(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *columns, *overlaps;
    Py_ssize_t rows, sharers = 0, count = 0;
    double now, capacity;
    int are_running;
    struct table table;
    if (!PyArg_ParseTuple(arguments, "O!nOddp", &PyTuple_Type, &columns, &rows, &overlaps, &now,
                          &capacity, &are_running) ||
        !open_table(&table, columns, OVERLAPS, rows) || !add_overlaps(&table, overlaps, rows))
        return NULL;

    const double *const *column = table.columns;
    struct sum sums[BINS], *of_bin[BINS] = {0};
    for (Py_ssize_t row = 0; row < rows && sharers <= UNMERGED; row++)
        sharers += share(column, row) > 0;
    for (Py_ssize_t row = 0; row < rows; row++) {
        double amount = Py_MIN(share(column, row), capacity);
        double times[BASES] = {column[BY_LIMIT][row], guess(column, row, now)};
        if (!(amount > 0))
            continue;
        if (are_running)
            time_left(column, row, now, times);
        struct sum **sum = &of_bin[sharers > UNMERGED ? bin_of(are_running, amount, times) : count];
        if (!*sum)
            *(*sum = &sums[count++]) = (struct sum){0};
        (*sum)->count++;
        (*sum)->amount += amount;
        (*sum)->waited += amount * (now - column[SINCE][row]);
        for (int basis = 0; basis < BASES; basis++)
            (*sum)->times[basis] += amount * times[basis];
    }
    close_table(&table);

    int64_t cells[BINS][GROUP_WIDTH];
    for (Py_ssize_t index = 0; index < count; index++)
        write_group(cells[index], &sums[index], are_running, capacity);
    return PyBytes_FromStringAndSize((char *)cells, count * (Py_ssize_t)sizeof *cells);
}

static PyMethodDef functions[] = {
    {"groups", groups, METH_VARARGS, NULL},
    {"backlog", backlog, METH_VARARGS, NULL},
    {"demand", demand, METH_VARARGS, NULL},
    {"supply", supply, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "swhen.features._scans",
                                        .m_methods = functions};

PyMODINIT_FUNC PyInit__scans(void)
{
    return PyModuleDef_Init(&definition);
}
