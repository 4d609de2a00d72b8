/*
 * job_submit/swhen: puts swhend's forecast on `sbatch --test-only`, and tells swhend of real
 * submissions. While dispatch is active, it lets swhend choose among a job's partitions. It
 * registers malleable jobs, marks their companions, reports resizes, and can guard expansion.
 *
 * This runs inside slurmctld, under its locks. So it waits only until a deadline, believes nothing
 * that it reads, and rejects nothing but an expansion that it has been set to guard against.
 *
 * Each call is one packet on a connection of its own to a SOCK_SEQPACKET Unix socket, so a late
 * reply cannot be taken for another's:
 *
 *   call    "swhen1" NUL, then "name=value" NUL for each option that the job sets
 *   reply   "swhen1" NUL, then lines of printable ASCII that start "swhen: ", then NUL
 *
 * Two names may come more than once. "unmodelled" is an option that the call has no field for, and
 * "cut" is a field whose value did not fit, and is there in part or not at all.
 *
 * Test-only calls wait for the reply, which is the note. A real submission waits only if it lists
 * several partitions and swhend listens on the socket's path plus ".place", which it does only
 * while dispatch is active. The reply is then "swhen: PARTITION", or has no lines.
 *
 * The calls "companion" and "expand" (a companion or an expander is submitted) wait too, and under
 * the guard so does "merge" (an expander hands its nodes over). The reply is "swhen: granted", or
 * else the reason why not. A companion that is not granted is then submitted as any other job, and
 * one that is "granted in turn" is marked but not sped up. The call "resize" says that a job's size
 * may be about to change, and has no reply.
 *
 * Settings are read from job_submit_swhen.conf beside slurm.conf, if it exists:
 *
 *   Socket=/run/swhen/plugin.sock
 *   DeadlineMs=20
 *   GuardExpansion=no
 */
#define _GNU_SOURCE

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/spank.h> /* slurm_error, slurm_info */

/* In libslurm but not in its headers. slurmctld frees *err_msg with its own allocator. */
extern void slurm_xstrcat(char **text, const char *suffix);
/* slurmctld's own, and not in its headers either. Weak, so that the plugin loads without it. */
extern time_t last_part_update __attribute__((weak));

const char plugin_name[] = "swhen start-time forecasts";
const char plugin_type[] = "job_submit/swhen";
const uint32_t plugin_version = SLURM_VERSION_NUMBER;

#define MAGIC "swhen1"
#define LINE_PREFIX "swhen: "
#define DEFAULT_SOCKET "/run/swhen/plugin.sock"
#define PLACE_SUFFIX ".place"
#define GRANTED LINE_PREFIX "granted"
#define GRANTED_IN_TURN GRANTED " in turn"
#define OPT_IN "swhen:malleable"
#define COMPANION "swhen:companion="
#define EXPAND "expand:"
#define MILLISECOND INT64_C(1000000)

enum {
	MAX_CALL = 8192,
	MAX_VALUE = 512,
	MAX_LIST = 4096,
	SPARE = 512, /* Enough to name every text as cut, and for the fields that end a call. */
	MAX_REPLY = 1024,
	DEFAULT_DEADLINE_MS = 20,
	MAX_DEADLINE_MS = 1000,
	MAX_MISSES = 3,
	MAX_NODES = 1000000,
	GRANTED_SITE_FACTOR = 500000000,
	REST_MS = 1000,
};

struct call {
	char bytes[MAX_CALL];
	size_t length;
};

struct range {
	uint32_t least, most; /* Both zero for a job that is not malleable. */
};

static struct sockaddr_un main_socket = { .sun_family = AF_UNIX };
static struct sockaddr_un place_socket = { .sun_family = AF_UNIX };
static int deadline_ms;
static bool guards_expansion;

/*
 * After MAX_MISSES calls in a row without a good reply in time, calls are still sent but no longer
 * waited for. The latest one's connection is kept as a probe: once anything has come of it, and
 * REST_MS have passed since the last miss, the next call waits again.
 */
static struct {
	pthread_mutex_t lock;
	int misses;
	int64_t last_miss;
	int probe;
} breaker = { .lock = PTHREAD_MUTEX_INITIALIZER, .probe = -1 };

static int64_t nanoseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

/* Reading a job */

/* From its comment, "swhen:malleable=2-64", or from its -N if the comment gives no numbers. */
static struct range malleable_range(const job_desc_msg_t *job)
{
	const char *opt_in = job->comment ? strstr(job->comment, OPT_IN) : NULL;
	struct range none = { 0 }, range = { job->min_nodes, job->max_nodes };
	int length = 0;

	if (!opt_in || job->array_inx || job->het_job_offset != NO_VAL)
		return none;

	const char *rest = opt_in + strlen(OPT_IN);

	if (*rest == '=')
		sscanf(rest, "=%7" SCNu32 "-%7" SCNu32 "%n", &range.least, &range.most, &length);
	if (rest[length] && !strchr(" ,;", rest[length]))
		return none;
	return range.least && range.least <= range.most && range.most <= MAX_NODES ? range : none;
}

/* Slurm takes the word in any case, and anywhere in a list. NULL if the job is no expander. */
static const char *expansion_in(const job_desc_msg_t *job)
{
	return job->dependency ? strcasestr(job->dependency, EXPAND) : NULL;
}

/* The job that it says it is a companion of, in a comment of nothing else. Zero if it does not. */
static uint32_t main_job_of(const job_desc_msg_t *job)
{
	if (!job->comment || strncmp(job->comment, COMPANION, strlen(COMPANION)) != 0)
		return 0;

	const char *digits = job->comment + strlen(COMPANION);
	size_t length = strspn(digits, "0123456789");

	return length <= 9 && !digits[length] ? (uint32_t)strtoul(digits, NULL, 10) : 0;
}

/* Writing a call */

__attribute__((format(printf, 2, 3))) static void put(struct call *call, const char *format, ...)
{
	size_t room = sizeof(call->bytes) - call->length;
	va_list values;

	va_start(values, format);
	int length = vsnprintf(call->bytes + call->length, room, format, values);
	va_end(values);
	if (length >= 0 && (size_t)length < room)
		call->length += (size_t)length + 1;
}

static void put_text(struct call *call, const char *name, const char *value)
{
	if (value && *value)
		put(call, "%s=%.*s", name, MAX_VALUE, value);
}

/* A text that decides where or when the job runs, so that the daemon must know if it is cut. */
static void put_whole(struct call *call, const char *name, const char *value, size_t most)
{
	if (!value || !*value)
		return;

	size_t taken = call->length + strlen(name) + sizeof("=") + SPARE;
	size_t room = taken < MAX_CALL ? MAX_CALL - taken : 0, length = strnlen(value, most + 1);

	if (length <= most && length <= room) {
		put(call, "%s=%s", name, value);
		return;
	}
	if (room >= MAX_VALUE)
		put_text(call, name, value);
	put_text(call, "cut", name);
}

static void put_unmodelled(struct call *call, const char *option, bool is_set)
{
	if (is_set)
		put_text(call, "unmodelled", option);
}

static void put_number(struct call *call, const char *name, uint64_t value, uint64_t unset)
{
	if (value != unset)
		put(call, "%s=%" PRIu64, name, value);
}

static uint32_t cpus_implied_per_node(const job_desc_msg_t *job)
{
	uint32_t tasks = job->ntasks_per_node == NO_VAL16 ? 1 : job->ntasks_per_node ?: 1;

	return tasks * (job->cpus_per_task == NO_VAL16 ? 1 : job->cpus_per_task);
}

/* Whether the job asks for anything but amounts, which some partition might lack. */
static bool is_special(const job_desc_msg_t *job)
{
	return job->features || job->batch_features || job->req_nodes || job->exc_nodes ||
	       job->reservation || job->licenses || job->cpus_per_tres || job->mem_per_tres || job->tres_per_socket ||
	       job->het_job_offset != NO_VAL || job->core_spec != NO_VAL16 || job->contiguous == 1 ||
	       job->overcommit == 1 || job->deadline || job->sockets_per_node != NO_VAL16 ||
	       job->cores_per_socket != NO_VAL16 || job->threads_per_core != NO_VAL16 ||
	       job->ntasks_per_socket != NO_VAL16 || job->ntasks_per_core != NO_VAL16 ||
	       job->ntasks_per_tres != NO_VAL16 ||
	       (job->pn_min_tmp_disk && job->pn_min_tmp_disk != NO_VAL) ||
	       (job->pn_min_cpus != NO_VAL16 && job->pn_min_cpus > cpus_implied_per_node(job));
}

static void begin(struct call *call, const char *kind, uint32_t uid)
{
	call->length = 0;
	put(call, MAGIC);
	put_text(call, "kind", kind);
	put(call, "sent_ms=%" PRId64, nanoseconds(CLOCK_REALTIME) / MILLISECOND);
	put(call, "uid=%" PRIu32, uid);
}

static void describe_unmodelled(struct call *call, const job_desc_msg_t *job)
{
	bool has_gres = job->tres_per_job || job->tres_per_node || job->tres_per_socket ||
			(job->tres_per_task && strstr(job->tres_per_task, "gres"));
	bool has_spec = job->core_spec != NO_VAL16;
	uint64_t binding = GRES_ENFORCE_BIND;

#ifdef GRES_ONE_TASK_PER_SHARING
	binding |= GRES_ONE_TASK_PER_SHARING;
#endif
	put_unmodelled(call, "--batch", job->batch_features);
	put_unmodelled(call, "--bb", job->burst_buffer);
	put_unmodelled(call, "--cluster-constraint", job->cluster_features);
	put_unmodelled(call, "--core-spec", has_spec && !(job->core_spec & CORE_SPEC_THREAD));
	put_unmodelled(call, "--thread-spec", has_spec && (job->core_spec & CORE_SPEC_THREAD));
	put_unmodelled(call, "--delay-boot", job->delay_boot != NO_VAL);
	put_unmodelled(call, "--distribution",
		       (job->task_dist & SLURM_DIST_STATE_BASE) == SLURM_DIST_ARBITRARY);
	put_unmodelled(call, "--exclusive=user", job->shared == JOB_SHARED_USER);
	put_unmodelled(call, "--exclusive=mcs", job->shared == JOB_SHARED_MCS);
	put_unmodelled(call, "--gres-flags", has_gres && (job->bitflags & binding));
	put_unmodelled(call, "--mcs-label", job->mcs_label);
	put_unmodelled(call, "--network", job->network);
	put_unmodelled(call, "--priority", job->priority && job->priority < NO_VAL);
	put_unmodelled(call, "--reboot", job->reboot == 1);
	put_unmodelled(call, "--spread-job", job->bitflags & SPREAD_JOB);
	put_unmodelled(call, "--switches", job->req_switch && job->req_switch != NO_VAL);
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 2, 0)
	put_unmodelled(call, "--extra", job->extra);
	put_unmodelled(call, "--nodes", job->job_size_str && strchr(job->job_size_str, ','));
#endif
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(24, 5, 0)
	put_unmodelled(call, "--resv-ports", job->resv_port_cnt != NO_VAL16);
	put_unmodelled(call, "--segment", job->segment_size && job->segment_size != NO_VAL16);
#endif
#ifdef JOB_SHARED_TOPO
	put_unmodelled(call, "--exclusive=topo", job->shared == JOB_SHARED_TOPO);
#endif
#ifdef EXTERNAL_JOB
	put_unmodelled(call, "--external", job->bitflags & EXTERNAL_JOB);
#endif
#ifdef SPREAD_SEGMENTS
	put_unmodelled(call, "--spread-segments", job->bitflags & SPREAD_SEGMENTS);
#endif
#ifdef CONSOLIDATE_SEGMENTS
	put_unmodelled(call, "--consolidate-segments", job->bitflags & CONSOLIDATE_SEGMENTS);
#endif
}

/* Those that may be long come last, so that they crowd out nothing else. */
static void describe_texts(struct call *call, const job_desc_msg_t *job)
{
	put_text(call, "name", job->name);
	put_text(call, "work_dir", job->work_dir);
	put_whole(call, "partition", job->partition, MAX_VALUE);
	put_whole(call, "account", job->account, MAX_VALUE);
	put_whole(call, "qos", job->qos, MAX_VALUE);
	put_whole(call, "reservation", job->reservation, MAX_VALUE);
	put_whole(call, "clusters", job->clusters, MAX_VALUE);
	put_whole(call, "tres_per_job", job->tres_per_job, MAX_VALUE);
	put_whole(call, "tres_per_node", job->tres_per_node, MAX_VALUE);
	put_whole(call, "tres_per_socket", job->tres_per_socket, MAX_VALUE);
	put_whole(call, "tres_per_task", job->tres_per_task, MAX_VALUE);
	put_whole(call, "cpus_per_tres", job->cpus_per_tres, MAX_VALUE);
	put_whole(call, "mem_per_tres", job->mem_per_tres, MAX_VALUE);
	put_whole(call, "licenses", job->licenses, MAX_VALUE);
	put_whole(call, "constraint", job->features, MAX_VALUE);
	put_whole(call, "prefer", job->prefer, MAX_VALUE);
	put_whole(call, "dependency", job->dependency, MAX_LIST);
	put_whole(call, "array", job->array_inx, MAX_LIST);
	put_whole(call, "nodelist", job->req_nodes, MAX_LIST);
	put_whole(call, "exclude", job->exc_nodes, MAX_LIST);
}

static void describe(struct call *call, const char *kind, const job_desc_msg_t *job, uint32_t uid)
{
	bool is_per_cpu = job->pn_min_memory != NO_VAL64 && (job->pn_min_memory & MEM_PER_CPU);
	struct range range = malleable_range(job);

	begin(call, kind, job->user_id == NO_VAL ? uid : job->user_id);
	put_number(call, "partitions_changed", &last_part_update ? (uint64_t)last_part_update : 0, 0);
	put_number(call, "opts_in", job->comment && strstr(job->comment, OPT_IN), false);
	put_number(call, "malleable_least", range.least, 0);
	put_number(call, "malleable_most", range.most, 0);
	put_number(call, "minutes", job->time_limit == INFINITE ? 0 : job->time_limit, NO_VAL);
	put_number(call, "nodes", job->min_nodes, NO_VAL);
	put_number(call, "max_nodes", job->max_nodes, NO_VAL);
	put_number(call, "tasks", job->num_tasks, NO_VAL);
	put_number(call, "tasks_per_node", job->ntasks_per_node, NO_VAL16);
	put_number(call, "cpus_per_task", job->cpus_per_task, NO_VAL16);
	put_number(call, is_per_cpu ? "memory_per_cpu" : "memory_per_node",
		   is_per_cpu ? job->pn_min_memory & ~MEM_PER_CPU : job->pn_min_memory, NO_VAL64);
	put_number(call, "priority", job->priority, NO_VAL);
	put_number(call, "begin", (uint64_t)job->begin_time, 0);
	put_number(call, "special", is_special(job), false);
	put_number(call, "exclusive", job->shared == JOB_SHARED_NONE, false);
	put_number(call, "component", job->het_job_offset, NO_VAL);
	put_number(call, "least_minutes", job->time_min ?: NO_VAL, NO_VAL);
	put_number(call, "is_whole", true, false);
	put_number(call, "deadline", (uint64_t)job->deadline, 0);
	put_number(call, "tasks_per_gpu", job->ntasks_per_tres, NO_VAL16);
	put_number(call, "tasks_per_core", job->ntasks_per_core, NO_VAL16);
	put_number(call, "tasks_per_socket", job->ntasks_per_socket, NO_VAL16);
	put_number(call, "min_cpus_per_node", job->pn_min_cpus, NO_VAL16);
	put_number(call, "sockets_per_node", job->sockets_per_node, NO_VAL16);
	put_number(call, "cores_per_socket", job->cores_per_socket, NO_VAL16);
	put_number(call, "threads_per_core", job->threads_per_core, NO_VAL16);
	put_number(call, "tmp_mb", job->pn_min_tmp_disk, NO_VAL);
	put_number(call, "overcommits", job->overcommit == 1, false);
	put_number(call, "oversubscribes", job->shared == JOB_SHARED_OK, false);
	put_number(call, "is_contiguous", job->contiguous == 1, false);
	put_number(call, "uses_min_nodes", (job->bitflags & USE_MIN_NODES) != 0, false);
	if (job->nice != NO_VAL && job->nice != NICE_OFFSET)
		put(call, "nice=%" PRId64, (int64_t)job->nice - NICE_OFFSET);
	describe_unmodelled(call, job);
	describe_texts(call, job);
}

/* Returns the connection that the call went out on, or -1. Never blocks. */
static int send_call(const struct call *call, const struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 ||
	    send(fd, call->bytes, call->length, MSG_NOSIGNAL) < 0) {
		close(fd);
		return -1;
	}
	return fd;
}

/* Reading a reply */

static bool is_readable_within(int fd, int milliseconds)
{
	int64_t left = milliseconds * MILLISECOND, deadline = nanoseconds(CLOCK_MONOTONIC) + left;
	struct pollfd watched = { .fd = fd, .events = POLLIN };

	do {
		struct timespec timeout = { left / (1000 * MILLISECOND), left % (1000 * MILLISECOND) };
		int ready = ppoll(&watched, 1, &timeout, NULL);

		if (ready >= 0 || errno != EINTR)
			return ready > 0;
	} while ((left = deadline - nanoseconds(CLOCK_MONOTONIC)) > 0);
	return false;
}

/* The note inside a reply, or NULL unless every byte of it is as it should be. */
static const char *note_in(const char *reply, ssize_t length)
{
	if (length <= (ssize_t)sizeof(MAGIC) || length > MAX_REPLY ||
	    memcmp(reply, MAGIC, sizeof(MAGIC)) != 0 || reply[length - 1] != '\0')
		return NULL;

	const char *note = reply + sizeof(MAGIC), *end = reply + length - 1;

	for (const char *at = note; at < end; at++) {
		bool starts_line = at == note || at[-1] == '\n';

		if (starts_line && strncmp(at, LINE_PREFIX, strlen(LINE_PREFIX)) != 0)
			return NULL;
		if (*at != '\n' && (*at < ' ' || *at > '~'))
			return NULL;
	}
	return note;
}

/* Acting on a reply */

/* Slurm shows only the last message that any plugin leaves, so add to what is there. */
static void append(char **text, const char *separator, const char *more)
{
	size_t length = *text ? strlen(*text) : 0;

	if (length && (*text)[length - 1] != *separator)
		slurm_xstrcat(text, separator);
	slurm_xstrcat(text, more);
}

static bool is_listed(const char *name, const char *list)
{
	for (size_t length; *list; list += length + (list[length] == ',')) {
		length = strcspn(list, ",");
		if (length && length == strlen(name) && strncmp(list, name, length) == 0)
			return true;
	}
	return false;
}

/* The job's own list goes into its AdminComment, from where it can be restored without swhend. */
static void narrow(job_desc_msg_t *job, const char *choice)
{
	/* Slurm has not checked the list yet, and a word of the owner's must not pass for a mark. */
	if (!is_listed(choice, job->partition) || strpbrk(job->partition, " :"))
		return;
	append(&job->admin_comment, " ", "swhen:chose=");
	slurm_xstrcat(&job->admin_comment, choice);
	append(&job->admin_comment, " ", "swhen:of=");
	slurm_xstrcat(&job->admin_comment, job->partition);
	strcpy(job->partition, choice); /* It fits, being a part of what was there. */
}

/* In the AdminComment, a job's part in resizing outlasts swhend, and its owner cannot edit it. */
static void mark(job_desc_msg_t *job)
{
	const char *expansion = expansion_in(job);
	struct range range = malleable_range(job);
	char text[64];

	if (expansion)
		snprintf(text, sizeof(text), "swhen:expands=%lu",
			 strtoul(expansion + strlen(EXPAND), NULL, 10));
	else if (range.most)
		snprintf(text, sizeof(text), OPT_IN "=%" PRIu32 "-%" PRIu32, range.least, range.most);
	else
		return;
	append(&job->admin_comment, " ", text);
}

/* Asking */

static void replace_probe(int fd)
{
	if (breaker.probe >= 0)
		close(breaker.probe);
	breaker.probe = fd;
}

static bool is_worth_waiting(void)
{
	if (breaker.misses < MAX_MISSES)
		return true;
	return nanoseconds(CLOCK_MONOTONIC) - breaker.last_miss >= REST_MS * MILLISECOND &&
	       (breaker.probe < 0 || is_readable_within(breaker.probe, 0));
}

static const char *await_note(int fd, char reply[MAX_REPLY])
{
	const char *note = NULL;

	if (is_readable_within(fd, deadline_ms))
		note = note_in(reply, recv(fd, reply, MAX_REPLY, MSG_TRUNC));
	if (note) {
		breaker.misses = 0;
		replace_probe(-1);
		return note;
	}
	breaker.last_miss = nanoseconds(CLOCK_MONOTONIC);
	if (breaker.misses < MAX_MISSES && ++breaker.misses == MAX_MISSES)
		slurm_error("%s: no good reply from %s within %d ms; not waiting until it is back",
			    plugin_type, main_socket.sun_path, deadline_ms);
	return "";
}

static bool has_its_turn_within(int milliseconds)
{
	int64_t end = nanoseconds(CLOCK_REALTIME) + milliseconds * MILLISECOND;
	struct timespec until = { end / (1000 * MILLISECOND), end % (1000 * MILLISECOND) };

	return pthread_mutex_timedlock(&breaker.lock, &until) == 0;
}

/*
 * Returns the note inside `reply`; an empty one if none came; NULL if the call did not go out.
 * If another thread is asking, it waits `patience_ms` for its turn.
 */
static const char *ask(struct call *call, const struct sockaddr_un *address, int patience_ms,
		       char reply[MAX_REPLY])
{
	const char *note = NULL;
	size_t length = call->length;

	if (!has_its_turn_within(patience_ms))
		return NULL;

	bool waits = is_worth_waiting();

	put(call, "waits_ms=%d", waits ? deadline_ms : 0);

	int fd = send_call(call, address);

	call->length = length;
	if (fd >= 0 || address == &main_socket)
		replace_probe(fd);
	if (fd >= 0)
		note = waits ? await_note(fd, reply) : "";
	pthread_mutex_unlock(&breaker.lock);
	return note;
}

static void tell(const struct call *call)
{
	int fd = send_call(call, &main_socket);

	if (fd >= 0)
		close(fd);
}

/* The guard */

/* `err_msg` is NULL where Slurm has no way to tell the user. */
static int refuse(const char *reason, uint32_t uid, char **err_msg)
{
	slurm_info("%s: refused user %" PRIu32 " an expansion: %s", plugin_type, uid,
		   reason + strlen(LINE_PREFIX));
	if (err_msg)
		append(err_msg, "\n", reason);
	return ESLURM_ACCESS_DENIED;
}

/* NULL if swhend grants what the call asks. */
static const char *objection_to(struct call *call, char reply[MAX_REPLY])
{
	const char *note = ask(call, &main_socket, deadline_ms, reply);

	if (!note || !*note)
		return LINE_PREFIX "a job grows only when swhend grants it, and swhend did not answer";
	return strcmp(note, GRANTED) == 0 ? NULL : note;
}

/* A granted expander goes first, or it would wait behind a job too large for the idle nodes. */
static int screen_expander(job_desc_msg_t *job, bool is_test, uint32_t uid, char **err_msg)
{
	struct call call;
	char reply[MAX_REPLY];

	describe(&call, "expand", job, uid);
	put_number(&call, "only_asks", is_test, false);

	const char *objection = objection_to(&call, reply);

	if (objection)
		return guards_expansion ? refuse(objection, uid, err_msg) : SLURM_SUCCESS;
	job->site_factor = NICE_OFFSET + GRANTED_SITE_FACTOR;
	append(&job->admin_comment, " ", "swhen:granted");
	return SLURM_SUCCESS;
}

/* A granted companion goes first too, unless it is to wait its turn. Returns whether it is one. */
static bool screen_companion(job_desc_msg_t *job, uint32_t uid)
{
	struct call call;
	char reply[MAX_REPLY], text[64];

	describe(&call, "companion", job, uid);
	put_number(&call, "job", main_job_of(job), 0);

	const char *objection = objection_to(&call, reply);

	if (!objection)
		job->site_factor = NICE_OFFSET + GRANTED_SITE_FACTOR;
	else if (strcmp(objection, GRANTED_IN_TURN) != 0)
		return false;
	snprintf(text, sizeof(text), COMPANION "%" PRIu32, main_job_of(job));
	append(&job->admin_comment, " ", text);
	return true;
}

static int screen_edit(const job_desc_msg_t *edit, uint32_t uid, char **err_msg)
{
	/* No nodes at all is how an expander merges. Slurm refuses that of any other job. */
	bool is_guarded_merge = guards_expansion && edit->min_nodes == 0;
	struct call call;
	char reply[MAX_REPLY];

	if (guards_expansion && expansion_in(edit))
		return refuse(LINE_PREFIX "a job cannot be made an expander after its submission",
			      uid, err_msg);
	if (!edit->req_nodes && edit->min_nodes >= NO_VAL)
		return SLURM_SUCCESS;
	begin(&call, is_guarded_merge ? "merge" : "resize", uid);
	put_text(&call, "job", edit->job_id_str);
	if (!is_guarded_merge) {
		tell(&call);
		return SLURM_SUCCESS;
	}

	const char *objection = objection_to(&call, reply);

	return objection ? refuse(objection, uid, err_msg) : SLURM_SUCCESS;
}

/* Settings. A bad one is logged and ignored: failing here would keep slurmctld down. */

static bool apply_setting(const char *name, const char *value)
{
	if (strcasecmp(name, "Socket") == 0 &&
	    strlen(value) + strlen(PLACE_SUFFIX) < sizeof(main_socket.sun_path)) {
		strcpy(main_socket.sun_path, value);
		strcat(strcpy(place_socket.sun_path, value), PLACE_SUFFIX);
		return true;
	}

	if (strcasecmp(name, "GuardExpansion") == 0) {
		/* Whoever wrote the line wants a guard, unless it plainly says no. */
		guards_expansion = strcasecmp(value, "no") != 0;
		return true;
	}

	char *rest;
	long number = strtol(value, &rest, 10);

	if (strcasecmp(name, "DeadlineMs") != 0 || *rest || number < 1 || number > MAX_DEADLINE_MS)
		return false;
	deadline_ms = (int)number;
	return true;
}

static void read_settings(void)
{
	const char *slurm_conf = getenv("SLURM_CONF") ?: "/etc/slurm/slurm.conf";
	const char *slash = strrchr(slurm_conf, '/');
	char path[4096], line[512], name[64], value[256];

	snprintf(path, sizeof(path), "%.*sjob_submit_swhen.conf",
		 slash ? (int)(slash - slurm_conf) + 1 : 0, slurm_conf);

	FILE *file = fopen(path, "re");

	if (!file)
		return;
	for (int number = 1; fgets(line, sizeof(line), file); number++) {
		line[strcspn(line, "#")] = '\0';

		int fields = sscanf(line, " %63[^= \t] = %255s", name, value);

		if (fields != EOF && !(fields == 2 && apply_setting(name, value)))
			slurm_error("%s: %s, line %d: ignored; expected Socket=PATH, DeadlineMs=1..%d"
				    " or GuardExpansion=yes|no",
				    plugin_type, path, number, MAX_DEADLINE_MS);
	}
	fclose(file);
}

/* What slurmctld calls */

int init(void)
{
	apply_setting("Socket", DEFAULT_SOCKET);
	deadline_ms = DEFAULT_DEADLINE_MS;
	guards_expansion = false;
	read_settings();
	return SLURM_SUCCESS;
}

int fini(void)
{
	breaker.misses = 0;
	replace_probe(-1);
	return SLURM_SUCCESS;
}

int job_submit(job_desc_msg_t *job, uint32_t submit_uid, char **err_msg)
{
	/* Slurm does not document it, but only test-only calls and scrontab set no session id. */
	bool is_test = job->alloc_sid == NO_VAL;
	struct call call;
	char reply[MAX_REPLY];
	const char *note = NULL;

	mark(job);
	if (expansion_in(job))
		return screen_expander(job, is_test, submit_uid, err_msg);
	if (job->bitflags & CRON_JOB)
		return SLURM_SUCCESS;
	if (!is_test && main_job_of(job) && screen_companion(job, submit_uid))
		return SLURM_SUCCESS;
	describe(&call, is_test ? "test" : "submit", job, submit_uid);
	if (is_test) {
		note = err_msg ? ask(&call, &main_socket, 0, reply) : NULL;
		if (note && *note)
			append(err_msg, "\n", note);
		return SLURM_SUCCESS;
	}
	if (job->partition && strchr(job->partition, ',') && !job->array_inx && !is_special(job))
		note = ask(&call, &place_socket, 0, reply);
	if (!note)
		tell(&call);
	else if (*note)
		narrow(job, note + strlen(LINE_PREFIX));
	return SLURM_SUCCESS;
}

/* The job's record is private to slurmctld. Before 23.02 there is no fourth argument. */
int job_modify(job_desc_msg_t *edit, void *record, uint32_t submit_uid, char **err_msg)
{
	bool has_err_msg = SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 2, 0);

	(void)record;
	return screen_edit(edit, submit_uid, has_err_msg ? err_msg : NULL);
}
