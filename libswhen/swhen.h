/*
 * For MPI programs that change their size under `swhen run`. See docs/malleable.md.
 *
 *	swhen_keep(0, block, bytes);
 *	for (int64_t step = swhen_begin(steps); step < steps; step++) {
 *		advance(block);
 *		if (swhen_sync(SWHEN_MEASURED))
 *			return MPI_Finalize();
 *	}
 *
 * Call these between MPI_Init and MPI_Finalize, from the thread that makes the program's MPI calls.
 * Misuse ends in a message and MPI_Abort. Without `swhen run`, the program keeps its size.
 */
#ifndef SWHEN_H
#define SWHEN_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SWHEN_SLOTS 256
#define SWHEN_UNKNOWN (-1)
#define SWHEN_MEASURED (-1.0)

/* This rank's share of that many rows, which count from 0. */
void swhen_block(int64_t rows, int64_t *first, int64_t *count);

/*
 * Names this rank's block of an array that is part of the state. The array is all blocks in order
 * of rank; they may have any length, or none, so long as the whole is the same at every size.
 * All ranks use the same slots, from 0 to SWHEN_SLOTS - 1. Call it again whenever a block moves.
 * Keep a value that all ranks share with 0 bytes on all but rank 0, and broadcast it
 * after swhen_begin.
 */
void swhen_keep(int slot, void *block, size_t bytes);

/*
 * For state that is no block array: `move` runs on all ranks of both launches, after the arrays.
 * Under spawn, `peers` is an intercommunicator to the other launch, as MPI_Comm_c2f gives it, and
 * `folder` is empty. Under relaunch, `folder` is the checkpoint. Anything but 0 undoes the resize.
 */
typedef int swhen_mover(int is_leaving, MPI_Fint peers, const char *folder, void *context);
void swhen_on_handover(swhen_mover *move, void *context);

/*
 * Collective. After a resize, fills the state. Returns how many iterations are done.
 * Ranks that keep different slots are refused here.
 * `iterations` is how many the whole run takes, or SWHEN_UNKNOWN.
 */
int64_t swhen_begin(int64_t iterations);

/*
 * Collective, and ends an iteration. Returns 1 if another launch has the state now, and this one
 * must exit; otherwise 0. `efficiency` is SWHEN_MEASURED, or from 0 to 1 and since swhen_begin.
 */
int swhen_sync(double efficiency);

/* Time between these counts as communication. They nest, and libswhen.a calls them around MPI. */
void swhen_enter_mpi(void);
void swhen_exit_mpi(void);

#ifdef __cplusplus
}
#endif
#endif
