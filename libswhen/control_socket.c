/* The control socket to `swhen run`. daemon/swhen/launcher/__init__.py defines the messages. */
#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "internal.h"

#define NAP_NANOSECONDS 2000000
#define FOR_EVER (-1)

void swhen__connect(struct control *control, const char *address)
{
	struct sockaddr_un place = {.sun_family = AF_UNIX};
	size_t host_length = strcspn(address, ":");
	char host[256] = "";

	gethostname(host, sizeof(host) - 1);
	bool is_here = strlen(host) == host_length && !strncmp(host, address, host_length);
	int candidate = is_here ? control->rank : control->size - 1;
	MPI_Allreduce(&candidate, &control->leader, 1, MPI_INT, MPI_MIN, control->comm);

	control->socket = -1;
	if (control->rank != control->leader || !address[host_length])
		return;
	snprintf(place.sun_path, sizeof(place.sun_path), "%s", address + host_length + 1);
	control->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (control->socket >= 0 && connect(control->socket, (struct sockaddr *)&place, sizeof(place))) {
		close(control->socket);
		control->socket = -1;
	}
}

void swhen__say(const struct control *control, const char *format, ...)
{
	char message[MAX_MESSAGE];
	va_list values;

	if (control->socket < 0)
		return;
	va_start(values, format);
	vsnprintf(message, sizeof(message), format, values);
	va_end(values);
	while (send(control->socket, message, strlen(message), MSG_NOSIGNAL) < 0 && errno == EINTR)
		;
}

/* Returns the order's length: 0 if there is none, or this is not the leader. */
static int read_order(struct control *control, int milliseconds)
{
	struct pollfd input = {.fd = control->socket, .events = POLLIN};
	ssize_t length = 0;
	int ready;

	if (control->rank != control->leader)
		return 0;
	if (control->socket >= 0) {
		while ((ready = poll(&input, 1, milliseconds)) < 0 && errno == EINTR)
			;
		if (!ready)
			return 0;
		length = recv(control->socket, control->order, MAX_MESSAGE - 1, MSG_DONTWAIT);
	}
	return length > 0 ? (int)length : sprintf(control->order, "gone");
}

static void share_order(struct control *control, int length)
{
	MPI_Bcast(&length, 1, MPI_INT, control->leader, control->comm);
	if (length)
		MPI_Bcast(control->order, length, MPI_CHAR, control->leader, control->comm);
	control->order[length] = '\0';

	char *end = control->order + strcspn(control->order, " ");
	control->detail = *end ? end + 1 : end;
	*end = '\0';
}

void swhen__poll(struct control *control, double seconds)
{
	share_order(control, read_order(control, (int)(seconds * 1000)));
}

/* Ranks sleep meanwhile, for another launch may need their cores. */
void swhen__wait(struct control *control)
{
	int length = read_order(control, FOR_EVER), has_come = 0;
	MPI_Request barrier;

	MPI_Ibarrier(control->comm, &barrier);
	while (!MPI_Test(&barrier, &has_come, MPI_STATUS_IGNORE) && !has_come)
		nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
	share_order(control, length);
}
