/* What the library's files share. */
#ifndef SWHEN_INTERNAL_H
#define SWHEN_INTERNAL_H

#include <stdbool.h>

#include "swhen.h"

#define MAX_MESSAGE 8192
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, format_at + 1)))

/* A world's line to `swhen run`. All ranks call each function, and the leader has the socket. */
struct line {
	MPI_Comm comm;
	int rank, size, leader, socket;
	/* The last order's first word: "" for none, and "gone" if the line is dead. */
	char order[MAX_MESSAGE];
	const char *detail;
};

void swhen__dial(struct line *line, const char *address);
void swhen__say(const struct line *line, const char *format, ...) PRINTF_LIKE(2);
void swhen__poll(struct line *line, double seconds);
void swhen__wait(struct line *line);

/* Carries out the line's order, and answers it, if it is one to move the state. */
bool swhen__hand_over(const struct line *line);

_Noreturn void swhen__abort(const char *format, ...) PRINTF_LIKE(1);
void *swhen__allocate(size_t count, size_t size);

#endif
