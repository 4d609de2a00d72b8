/* A program's side of a malleable job: it measures itself, and obeys `swhen run`. */
#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "internal.h"

/* After a long iteration a verdict is awaited for a share of it, or it would go stale. */
#define LONG_ITERATION 2.0
#define PATIENCE 0.005

static struct control control;
static bool has_begun, is_connected;
static int64_t iterations, done, done_at_start;
static double started_at;
static _Thread_local struct {
	int depth;
	double since, seconds;
} in_mpi;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void swhen_enter_mpi(void)
{
	if (!in_mpi.depth++)
		in_mpi.since = now();
}

void swhen_exit_mpi(void)
{
	if (!in_mpi.depth)
		swhen__abort("call swhen_enter_mpi before swhen_exit_mpi");
	if (!--in_mpi.depth)
		in_mpi.seconds += now() - in_mpi.since;
}

void swhen_block(int64_t rows, int64_t *first, int64_t *count)
{
	int rank, size;

	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	*first = rows * rank / size;
	*count = rows * (rank + 1) / size - *first;
}

static bool order_is(const char *word)
{
	return !strcmp(control.order, word);
}

static void restart(int64_t iterations_done)
{
	done = done_at_start = iterations_done;
	started_at = now();
	in_mpi.seconds = 0;
}

/* Follows orders until one ends the pause. */
static void obey(void)
{
	do
		swhen__wait(&control);
	while (swhen__hand_over(&control));
	if (order_is("run"))
		restart(strtoll(control.detail, NULL, 10));
}

/* Numbers go as whole billionths, since the program's locale may write decimal commas. */
static void measure(double efficiency)
{
	double elapsed = now() - started_at, each = elapsed / (double)(done - done_at_start);
	double own[] = {elapsed, elapsed - in_mpi.seconds}, most[] = {0, 0}, sum = 0;

	swhen_enter_mpi();
	MPI_Reduce(own, most, 2, MPI_DOUBLE, MPI_MAX, control.leader, control.comm);
	MPI_Reduce(&own[1], &sum, 1, MPI_DOUBLE, MPI_SUM, control.leader, control.comm);
	swhen__say(&control, "report %" PRId64 " %.0fe-9 %.0fe-9 %.0fe-9 %.0fe-9 %" PRId64,
		   done - done_at_start, most[0] * 1e9, sum / control.size * 1e9, most[1] * 1e9,
		   efficiency * 1e9, iterations - done);
	swhen__poll(&control, each > LONG_ITERATION ? each * PATIENCE : 0);
	swhen_exit_mpi();
}

int64_t swhen_begin(int64_t iterations_in_all)
{
	const char *address = getenv("SWHEN_RUN");

	if (has_begun)
		swhen__abort("call swhen_begin only once");
	has_begun = true;
	iterations = iterations_in_all;
	swhen__check_state();
	if (!address || !*address)
		return 0;
	MPI_Comm_dup(MPI_COMM_WORLD, &control.comm);
	MPI_Comm_set_errhandler(control.comm, MPI_ERRORS_ARE_FATAL);
	MPI_Comm_rank(control.comm, &control.rank);
	MPI_Comm_size(control.comm, &control.size);
	swhen__connect(&control, address);
	swhen__say(&control, "hello %d", control.size);
	obey();
	if (!(is_connected = order_is("run")))
		swhen__abort("`swhen run` is not reachable at %s", address);
	return done;
}

int swhen_sync(double efficiency)
{
	if (!has_begun)
		swhen__abort("call swhen_begin before swhen_sync");
	if (efficiency != SWHEN_MEASURED && !(efficiency >= 0 && efficiency <= 1))
		swhen__abort("efficiency must be from 0 to 1, not %g", efficiency);
	if (++done == iterations || !is_connected)
		return 0;
	swhen_enter_mpi();
	swhen__poll(&control, 0);
	swhen_exit_mpi();
	while (order_is("measure"))
		measure(efficiency);
	if (order_is("pause")) {
		swhen__say(&control, "paused %" PRId64, done);
		obey();
	}
	is_connected = !order_is("leave") && !order_is("gone");
	return order_is("leave");
}

void swhen__abort(const char *format, ...)
{
	char message[MAX_MESSAGE];
	va_list values;

	va_start(values, format);
	vsnprintf(message, sizeof(message), format, values);
	va_end(values);
	fprintf(stderr, "swhen: %s\n", message);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	exit(EXIT_FAILURE);
}

void *swhen__allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		swhen__abort("out of memory");
	return memory;
}
