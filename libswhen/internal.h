/* What the library's files share. */
#ifndef SWHEN_INTERNAL_H
#define SWHEN_INTERNAL_H

#include <stdbool.h>

#include "swhen.h"

#define MAX_MESSAGE 8192
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, format_at + 1)))

/* The control socket to `swhen run`. All ranks call each function, and the leader holds it. */
struct control {
	MPI_Comm comm;
	int rank, size, leader, socket;
	/* The last order's first word: "" for none, and "gone" if the socket is closed. */
	char order[MAX_MESSAGE];
	const char *detail;
};

void swhen__connect(struct control *control, const char *address);
void swhen__say(const struct control *control, const char *format, ...) PRINTF_LIKE(2);
void swhen__poll(struct control *control, double seconds);
void swhen__wait(struct control *control);

/* Collective over MPI_COMM_WORLD. Aborts if a resize could not move the state. */
void swhen__check_state(void);

/* Carries out the last order, and answers it, if it is one to move the state. */
bool swhen__hand_over(const struct control *control);

_Noreturn void swhen__abort(const char *format, ...) PRINTF_LIKE(1);
void *swhen__allocate(size_t count, size_t size);

#endif
