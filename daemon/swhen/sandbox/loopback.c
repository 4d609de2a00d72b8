/*
 * Preloaded into the sandbox's Slurm daemons, so that they listen on 127.0.0.1 alone. Slurm itself
 * offers only every address or that of the host's name, and a network namespace would need root.
 */
#define _GNU_SOURCE

#include <netinet/in.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t length)
{
	const void *chosen;
	struct sockaddr_in local;

	memcpy(&chosen, &address, sizeof(chosen));
	if (length >= sizeof(local) && ((const struct sockaddr *)chosen)->sa_family == AF_INET) {
		memcpy(&local, chosen, sizeof(local));
		local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
		chosen = &local;
		length = sizeof(local);
	}
	return (int)syscall(SYS_bind, fd, chosen, length);
}
