/* Preloaded into the sandbox's jobs, so that Open MPI 5 takes its nodes for hosts on a network. */
#define _GNU_SOURCE

#include <errno.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Its daemons are prterun and prted. */
static bool is_daemon(void)
{
	return !strncmp(program_invocation_short_name, "prte", 4);
}

/* They refuse an interface that is marked as loopback. */
int ioctl(int fd, unsigned long request, ...)
{
	va_list rest;

	va_start(rest, request);
	struct ifreq *interface = va_arg(rest, void *);
	va_end(rest);

	int result = (int)syscall(SYS_ioctl, fd, request, interface);
	if (!result && request == SIOCGIFFLAGS && is_daemon())
		interface->ifr_flags &= ~IFF_LOOPBACK;
	return result;
}

/* If they all have one name, ranks disagree on who shares a node, and hang. */
int gethostname(char *name, size_t length)
{
	const char *node = is_daemon() ? getenv("SLURMD_NODENAME") : NULL;
	struct utsname host;

	if (uname(&host))
		return -1;
	if ((size_t)snprintf(name, length, "%s", node ? node : host.nodename) < length)
		return 0;
	errno = ENAMETOOLONG;
	return -1;
}
