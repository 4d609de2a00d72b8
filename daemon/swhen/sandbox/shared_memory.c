/*
 * Preloaded into the sandbox's jobs, so that POSIX shared memory lies in files that start with
 * $SWHEN_SHM. MPICH names its segments after the job step, and killed ranks leave them behind: in
 * /dev/shm they would outlive the sandbox, and break the next one's step of the same number.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool locate(const char *name, char path[static PATH_MAX])
{
	const char *start = getenv("SWHEN_SHM");

	name += strspn(name, "/");
	if (snprintf(path, PATH_MAX, "%s%s", start ? start : "/dev/shm/", name) < PATH_MAX)
		return true;
	errno = ENAMETOOLONG;
	return false;
}

int shm_open(const char *name, int flags, mode_t mode)
{
	char path[PATH_MAX];

	return locate(name, path) ? open(path, flags | O_NOFOLLOW | O_CLOEXEC, mode) : -1;
}

int shm_unlink(const char *name)
{
	char path[PATH_MAX];

	return locate(name, path) ? unlink(path) : -1;
}
