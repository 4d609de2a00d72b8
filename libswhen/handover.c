/* Moving the state from one launch to the next, in memory or through a checkpoint. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

#define PORT_BYTES 4096
/* MPI counts in ints. */
#ifndef PIECE_BYTES
#define PIECE_BYTES (1 << 30)
#endif

struct handover {
	const struct control *control;
	bool is_leaving;
	MPI_Comm peers;
	const char *folder;
	char failure[MPI_MAX_ERROR_STRING];
};

/* A rank's block is at `start` in an array of `total` bytes. */
struct block {
	bool is_kept;
	char *data;
	int64_t bytes, start, total;
};

static struct block blocks[SWHEN_SLOTS];
static swhen_mover *mover;
static void *mover_context;

void swhen_keep(int slot, void *block, size_t bytes)
{
	if (slot < 0 || slot >= SWHEN_SLOTS)
		swhen__abort("a slot must be from 0 to %d, not %d", SWHEN_SLOTS - 1, slot);
	if (bytes && !block)
		swhen__abort("the block in slot %d has %zu bytes, and must not be NULL", slot, bytes);
	blocks[slot] = (struct block){.is_kept = true, .data = block, .bytes = (int64_t)bytes};
}

void swhen_on_handover(swhen_mover *move, void *context)
{
	mover = move;
	mover_context = context;
}

/* Ranks that differ would wait for each other for ever, and only at the first resize. */
void swhen__check_state(void)
{
	int users[SWHEN_SLOTS + 1], size;

	for (int slot = 0; slot < SWHEN_SLOTS; slot++)
		users[slot] = blocks[slot].is_kept;
	users[SWHEN_SLOTS] = mover != NULL;
	MPI_Allreduce(MPI_IN_PLACE, users, SWHEN_SLOTS + 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (int slot = 0; slot < SWHEN_SLOTS; slot++) {
		if (users[slot] % size)
			swhen__abort("all %d ranks must keep slot %d, if only with 0 bytes, not %d of them",
				     size, slot, users[slot]);
	}
	if (users[SWHEN_SLOTS] % size)
		swhen__abort("all %d ranks must call swhen_on_handover, not %d of them", size,
			     users[SWHEN_SLOTS]);
}

static int64_t least(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

PRINTF_LIKE(2) static void fail(struct handover *h, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	vsnprintf(h->failure, sizeof(h->failure), format, values);
	va_end(values);
}

static bool succeeds(struct handover *h, int code)
{
	int length;

	if (code != MPI_SUCCESS)
		MPI_Error_string(code, h->failure, &length);
	return code == MPI_SUCCESS;
}

static bool has_same_total(struct handover *h, const struct block *block, int64_t theirs)
{
	if (block->total != theirs)
		fail(h, "array %td must have %" PRId64 " bytes in all, not %" PRId64, block - blocks,
		     h->is_leaving ? block->total : theirs, h->is_leaving ? theirs : block->total);
	return block->total == theirs;
}

/* If one rank of either launch has failed, all have. */
static bool all_are_well(struct handover *h)
{
	const struct control *control = h->control;
	int own = h->failure[0] ? control->rank : control->size, first, theirs = 0;

	MPI_Allreduce(&own, &first, 1, MPI_INT, MPI_MIN, control->comm);
	int ours = first < control->size;
	if (ours)
		MPI_Bcast(h->failure, sizeof(h->failure), MPI_CHAR, first, control->comm);
	if (h->peers != MPI_COMM_NULL)
		succeeds(h, MPI_Allreduce(&ours, &theirs, 1, MPI_INT, MPI_MAX, h->peers));
	if (theirs && !ours)
		fail(h, "the other launch could not move its state");
	return !h->failure[0];
}

static void exchange(struct handover *h, const struct block *block)
{
	int peers, posted = 0;
	int64_t total = 0;

	MPI_Comm_remote_size(h->peers, &peers);
	int64_t *sizes = swhen__allocate(peers, sizeof(*sizes));
	MPI_Request *requests = swhen__allocate(peers + block->bytes / PIECE_BYTES, sizeof(*requests));

	succeeds(h, MPI_Allgather(&block->bytes, 1, MPI_INT64_T, sizes, 1, MPI_INT64_T, h->peers));
	for (int peer = 0; peer < peers; peer++)
		total += sizes[peer];
	if (!h->failure[0] && has_same_total(h, block, total)) {
		int64_t first = -block->start; /* Of the peer's block, within ours. */

		for (int peer = 0; peer < peers; first += sizes[peer++]) {
			int64_t end = least(first + sizes[peer], block->bytes);

			for (int64_t at = first > 0 ? first : 0; at < end; at += PIECE_BYTES) {
				int bytes = (int)least(end - at, PIECE_BYTES);
				MPI_Request *request = &requests[posted++];

				*request = MPI_REQUEST_NULL;
				succeeds(h, h->is_leaving
					? MPI_Isend(block->data + at, bytes, MPI_BYTE, peer, 0, h->peers, request)
					: MPI_Irecv(block->data + at, bytes, MPI_BYTE, peer, 0, h->peers, request));
			}
		}
	}
	while (posted)
		succeeds(h, MPI_Wait(&requests[--posted], MPI_STATUS_IGNORE));
	free(requests);
	free(sizes);
}

static void file(struct handover *h, const struct block *block)
{
	int mode = h->is_leaving ? MPI_MODE_WRONLY | MPI_MODE_CREATE : MPI_MODE_RDONLY;
	char path[MAX_MESSAGE + 32];
	MPI_Offset total;
	MPI_Status status;
	MPI_File file;

	snprintf(path, sizeof(path), "%s/swhen-array-%td", h->folder, block - blocks);
	if (!succeeds(h, MPI_File_open(h->control->comm, path, mode, MPI_INFO_NULL, &file)))
		return;
	if (!h->is_leaving && succeeds(h, MPI_File_get_size(file, &total)))
		has_same_total(h, block, total);
	for (int64_t at = 0; at < block->bytes && !h->failure[0]; at += PIECE_BYTES) {
		int bytes = (int)least(block->bytes - at, PIECE_BYTES), moved;
		int code = h->is_leaving
			? MPI_File_write_at(file, block->start + at, block->data + at, bytes, MPI_BYTE, &status)
			: MPI_File_read_at(file, block->start + at, block->data + at, bytes, MPI_BYTE, &status);

		if (succeeds(h, code) && !MPI_Get_count(&status, MPI_BYTE, &moved) && moved != bytes)
			fail(h, "array %td was cut short", block - blocks);
	}
	succeeds(h, MPI_File_close(&file));
}

static void move_state(struct handover *h)
{
	MPI_Comm comm = h->control->comm;

	for (struct block *block = blocks; block < blocks + SWHEN_SLOTS; block++) {
		if (!block->is_kept)
			continue;
		MPI_Scan(&block->bytes, &block->start, 1, MPI_INT64_T, MPI_SUM, comm);
		MPI_Allreduce(&block->bytes, &block->total, 1, MPI_INT64_T, MPI_SUM, comm);
		block->start -= block->bytes;
		(h->peers == MPI_COMM_NULL ? file : exchange)(h, block);
		if (!all_are_well(h))
			return;
	}
	if (mover) {
		int code = mover(h->is_leaving, MPI_Comm_c2f(h->peers), h->folder, mover_context);

		if (code)
			fail(h, "the program's own hand-over returned %d", code);
		all_are_well(h);
	}
}

/* Over UCX, MPICH's names are longer than MPI_MAX_PORT_NAME, and it must be told of the room. */
static void open_port(char name[static PORT_BYTES])
{
	char room[16];
	MPI_Info info;

	snprintf(room, sizeof(room), "%d", PORT_BYTES);
	MPI_Info_create(&info);
	MPI_Info_set(info, "port_name_size", room);
	if (MPI_Open_port(info, name))
		swhen__abort("this MPI cannot open a port: resize by relaunch");
	MPI_Info_free(&info);
}

/* The old launch is given a port, and the new one opens it. */
static void meet(struct handover *h)
{
	const struct control *control = h->control;
	char port[PORT_BYTES] = "";
	int code;

	MPI_Comm_set_errhandler(control->comm, MPI_ERRORS_RETURN);
	if (h->is_leaving) {
		code = MPI_Comm_connect(control->detail, MPI_INFO_NULL, control->leader, control->comm,
					&h->peers);
	} else {
		if (control->rank == control->leader)
			open_port(port);
		swhen__say(control, "port %s", port);
		code = MPI_Comm_accept(port, MPI_INFO_NULL, control->leader, control->comm, &h->peers);
		if (port[0])
			MPI_Close_port(port);
	}
	MPI_Comm_set_errhandler(control->comm, MPI_ERRORS_ARE_FATAL);
	if (succeeds(h, code)) {
		move_state(h);
		MPI_Comm_disconnect(&h->peers);
	}
}

bool swhen__hand_over(const struct control *control)
{
	bool saves = !strcmp(control->order, "save"), connects = !strcmp(control->order, "connect");
	struct handover h = {control, saves || connects, MPI_COMM_NULL, .folder = ""};

	if (saves || !strcmp(control->order, "load")) {
		h.folder = control->detail;
		move_state(&h);
	} else if (connects || !strcmp(control->order, "accept")) {
		meet(&h);
	} else {
		return false;
	}
	swhen__say(control, h.failure[0] ? "failed %s" : "done", h.failure);
	return true;
}
