/*
 * job_submit_swhen.so: the loader between slurmctld and the plugin proper.
 *
 * slurmctld refuses to start with a plugin that was built for any other version of Slurm, and
 * rightly, since its structures change. This file knows none of them and includes no header of
 * Slurm's, so it fits every version, and declares whichever one has loaded it. It then applies
 * Slurm's rule itself: calls go on to swhen-VERSION.so in the same folder only if that was built
 * for exactly this version. Otherwise one error is logged and every job passes untouched.
 *
 * Being inside slurmctld, this also covers `scontrol reconfigure`, which from 23.11 runs whatever
 * slurmctld is on the disk by then, without systemd's knowledge.
 */
#define _GNU_SOURCE

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

extern void slurm_error(const char *format, ...) __attribute__((weak, format(printf, 1, 2)));

enum { SUCCESS = 0 };

/* The version of the Slurm that the loader was built beside, in case it cannot learn better. */
#ifndef BUILT_FOR
#define BUILT_FOR 0
#endif

static uint32_t running_version = BUILT_FOR;

const char plugin_name[] = "swhen start-time forecasts";
const char plugin_type[] = "job_submit/swhen";
extern uint32_t plugin_version __attribute__((alias("running_version")));

/* job_modify has no `message` before 23.02. What is passed on then is junk, and goes unread. */
static struct plugin {
	void *library;
	int (*init)(void);
	int (*fini)(void);
	int (*submit)(void *job, uint32_t uid, char **message);
	int (*modify)(void *changes, void *job, uint32_t uid, char **message);
} proper;

static int find_auth_plugin(struct dl_phdr_info *object, size_t size, void *path)
{
	const char *name = strrchr(object->dlpi_name, '/');

	(void)size;
	if (!name || strncmp(name, "/auth_", strlen("/auth_")) != 0)
		return 0;
	*(const char **)path = object->dlpi_name;
	return 1;
}

/* No function of Slurm's tells its version, but the auth plugin, loaded earlier, had to match it. */
__attribute__((constructor)) static void learn_version(void)
{
	const char *path = NULL;

	dl_iterate_phdr(find_auth_plugin, &path);

	void *auth = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;

	if (auth) {
		const uint32_t *version = dlsym(auth, "plugin_version");

		running_version = version ? *version : running_version;
		dlclose(auth);
	}
}

/* Returns why the plugin at `path` cannot be used, or NULL once it is running. */
static const char *load(const char *path)
{
	struct plugin found = { .library = dlopen(path, RTLD_NOW) };

	if (!found.library)
		return dlerror() ?: "it does not load";

	const uint32_t *version = dlsym(found.library, "plugin_version");
	const char *fault = NULL;

	found.init = dlsym(found.library, "init");
	found.fini = dlsym(found.library, "fini");
	found.submit = dlsym(found.library, "job_submit");
	found.modify = dlsym(found.library, "job_modify");
	if (!version || !found.init || !found.fini || !found.submit || !found.modify)
		fault = "the file is not swhen's plugin";
	else if (*version != running_version)
		fault = "the file was built for another version";
	else if (found.init() != SUCCESS)
		fault = "the plugin did not start";
	if (fault)
		dlclose(found.library);
	else
		proper = found;
	return fault;
}

int init(void)
{
	char version[16], path[PATH_MAX];
	Dl_info self;
	const char *slash = dladdr(&proper, &self) ? strrchr(self.dli_fname, '/') : NULL;

	snprintf(version, sizeof(version), "%u.%02u.%u", running_version >> 16 & 0xff,
		 running_version >> 8 & 0xff, running_version & 0xff);
	snprintf(path, sizeof(path), "%.*s/swhen-%s.so", slash ? (int)(slash - self.dli_fname) : 0,
		 slash ? self.dli_fname : "", version);

	const char *fault = load(path);

	if (fault && slurm_error)
		slurm_error("job_submit/swhen: idle, for want of a build for Slurm %s (%s);"
			    " run `swhen build-plugin`, and restart slurmctld", version, fault);
	return SUCCESS;
}

int fini(void)
{
	if (proper.library) {
		proper.fini();
		dlclose(proper.library);
	}
	proper = (struct plugin){ 0 };
	return SUCCESS;
}

int job_submit(void *job, uint32_t uid, char **message)
{
	return proper.submit ? proper.submit(job, uid, message) : SUCCESS;
}

int job_modify(void *changes, void *job, uint32_t uid, char **message)
{
	return proper.modify ? proper.modify(changes, job, uid, message) : SUCCESS;
}
