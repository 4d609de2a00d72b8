/*
 * The least that a malleable MPI program needs. It iterates the logistic map from many starts.
 *
 *	mpicc minimal.c -lswhen -o minimal
 *	swhen run ./minimal STEPS
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <swhen.h>

#define CELLS 1000000

int main(int argc, char **argv)
{
	int64_t steps = argc > 1 ? atoll(argv[1]) : 1000, first, count, upper = 0;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);

	swhen_block(CELLS, &first, &count);
	double *x = malloc(count * sizeof(*x));
	swhen_keep(0, x, count * sizeof(*x));
	for (int64_t i = 0; i < count; i++)
		x[i] = (first + i + 0.5) / CELLS;

	for (int64_t step = swhen_begin(steps); step < steps; step++) {
		upper = 0;
		for (int64_t i = 0; i < count; i++) {
			x[i] = 3.9 * x[i] * (1 - x[i]);
			upper += x[i] > 0.5;
		}
		MPI_Allreduce(MPI_IN_PLACE, &upper, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
		if (swhen_sync(SWHEN_MEASURED))
			return MPI_Finalize(); /* Other ranks carry on from here. */
	}

	if (rank == 0)
		printf("%" PRId64 " cells are over 0.5 after %" PRId64 " steps\n", upper, steps);
	free(x);
	return MPI_Finalize();
}
