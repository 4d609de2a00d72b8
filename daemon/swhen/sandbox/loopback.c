/*
 * Preloaded into the sandbox's Slurm and its jobs, so that they listen on loopback alone. Slurm
 * offers only every address or that of the host's name, and a network namespace would need root.
 */
#define _GNU_SOURCE

#include <netinet/in.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t length)
{
	const struct sockaddr *asked;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;

	memcpy(&asked, &address, sizeof(asked));
	if (length >= sizeof(v4) && asked->sa_family == AF_INET) {
		memcpy(&v4, asked, sizeof(v4));
		v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
		return (int)syscall(SYS_bind, fd, &v4, sizeof(v4));
	}
	if (length >= sizeof(v6) && asked->sa_family == AF_INET6) {
		memcpy(&v6, asked, sizeof(v6));
		v6.sin6_addr = in6addr_loopback;
		return (int)syscall(SYS_bind, fd, &v6, sizeof(v6));
	}
	return (int)syscall(SYS_bind, fd, asked, length);
}

/* Listening on a socket that was never bound would bind it to every address. */
int listen(int fd, int backlog)
{
	struct sockaddr_in6 place = {0}; /* Has room for IPv4's, whose port is in the same place. */
	socklen_t length = sizeof(place);

	if (!getsockname(fd, &place, &length) && !place.sin6_port &&
	    (place.sin6_family == AF_INET || place.sin6_family == AF_INET6) && bind(fd, &place, length))
		return -1;
	return (int)syscall(SYS_listen, fd, backlog);
}
