/* Mirrors arrays.py, which says what it does. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <swhen.h>

#define ROWS 1001
#define WORK_MICROSECONDS 100000

static int rank, size;

static int has_fault(const char *name)
{
	char fault[16] = "";
	FILE *file = fopen("fault", "r");

	if (file) {
		assert(fscanf(file, "%15s", fault) != 0);
		fclose(file);
	}
	return !strcmp(fault, name);
}

static void write_number(const char *path, int number)
{
	FILE *file = fopen(path, "w");

	fprintf(file, "%d\n", number);
	fclose(file);
}

static int move_lineage(int is_leaving, MPI_Fint peers, const char *folder, void *context)
{
	int *lineage = context, theirs;
	char path[4096];

	snprintf(path, sizeof(path), "%s/lineage", folder);
	if (!*folder) {
		MPI_Allreduce(lineage, &theirs, 1, MPI_INT, MPI_MAX, MPI_Comm_f2c(peers));
		*lineage = is_leaving ? *lineage : theirs;
	} else if (!is_leaving) {
		FILE *file = fopen(path, "r");

		assert(fscanf(file, "%d", lineage) == 1);
		fclose(file);
	} else if (rank == 0) {
		write_number(path, *lineage);
	}
	return is_leaving && rank == size - 1 && has_fault("refuse") ? 5 : 0;
}

int main(void)
{
	static double even[3 * (ROWS + 1)];
	static short lopsided[ROWS];
	int64_t first, count;
	int lineage = 0;

	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (has_fault("always") || (size == 3 && has_fault("start")))
		return 3;
	swhen_block(ROWS + (size == 3 && has_fault("size")), &first, &count);
	int length = rank == size - 1 ? ROWS : 0;
	swhen_keep(0, even, 3 * count * sizeof(*even));
	swhen_keep(7, length ? lopsided : NULL, length * sizeof(*lopsided));
	if (rank && has_fault("slot"))
		swhen_keep(9, NULL, 0);
	swhen_on_handover(move_lineage, &lineage);

	int64_t done = swhen_begin(SWHEN_UNKNOWN);
	lineage = lineage * 10 + size;
	for (;; done++) {
		int must_stop = !access("stop", F_OK);

		for (int i = 0; i < 3 * count; i++) {
			assert(even[i] == (3 * first + i) * done);
			even[i] += 3 * first + i;
		}
		for (int i = 0; i < length; i++) {
			assert(lopsided[i] == (short)(i % 7 * done));
			lopsided[i] += i % 7;
		}
		MPI_Bcast(&must_stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
		if (must_stop)
			break;
		usleep(length ? WORK_MICROSECONDS : 0);
		MPI_Barrier(MPI_COMM_WORLD);
		if (swhen_sync(has_fault("given") ? 0.125 : SWHEN_MEASURED))
			return MPI_Finalize();
	}
	if (rank == 0)
		write_number("result", lineage);
	return MPI_Finalize();
}
