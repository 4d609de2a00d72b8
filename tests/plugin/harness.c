/*
 * Calls the plugin as slurmctld would, so that it can run under the sanitizers. Each line of input
 * is "test" or "submit", perhaps followed by another plugin's message. Each line of output is the
 * status, whether the job was left as it was, and the message, with "|" for each line break.
 * "verbose" is a test of a job whose every text is too long.
 * "place" is a submission to the partitions a, bb and c, and its message is what became of them.
 *
 * "job" and "edit" are followed by fields, as in "job nodes=2|comment=text". Their output is the
 * status, the site factor, the AdminComment and the message's first line, parted by "|".
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <slurm/slurm.h>

extern char *slurm_xstrdup(const char *text);
extern void slurm_xstrcat(char **text, const char *suffix);
extern void slurm_xfree(void **pointer);
extern int init(void);
extern int fini(void);
extern int job_submit(job_desc_msg_t *job, uint32_t submit_uid, char **err_msg);
extern int job_modify(job_desc_msg_t *edit, void *record, uint32_t submit_uid, char **err_msg);

static void set(job_desc_msg_t *job, const char *name, char *value)
{
	uint32_t number = (uint32_t)strtoul(value, NULL, 10);

#define FIELD(word, member, content) \
	if (strcmp(name, word) == 0) \
	job->member = content
	FIELD("nodes", min_nodes, number);
	FIELD("most", max_nodes, number);
	FIELD("component", het_job_offset, number);
	FIELD("session", alloc_sid, number);
	FIELD("minutes", time_limit, number);
	FIELD("comment", comment, value);
	FIELD("dependency", dependency, value);
	FIELD("array", array_inx, value);
	FIELD("nodelist", req_nodes, value);
	FIELD("id", job_id_str, value);
}

static void call_with(bool is_edit, char *fields)
{
	job_desc_msg_t job;
	char *message = NULL;

	slurm_init_job_desc_msg(&job);
	job.alloc_sid = 1;
	job.het_job_offset = NO_VAL;
	job.user_id = 0;
	for (char *field; (field = strsep(&fields, "|"));) {
		const char *name = strsep(&field, "=");

		set(&job, name, field);
	}

	int status = is_edit ? job_modify(&job, NULL, 0, &message) : job_submit(&job, 0, &message);

	if (message)
		message[strcspn(message, "\n")] = '\0';
	printf("%d|%u|%s|%s\n", status, job.site_factor == NO_VAL ? 0 : job.site_factor - NICE_OFFSET,
	       job.admin_comment ?: "", message ?: "");
	fflush(stdout);
	slurm_xfree((void **)&message);
	slurm_xfree((void **)&job.admin_comment);
}

int main(void)
{
	static char line[256], huge[100000];

	memset(huge, 'x', sizeof(huge) - 1);
	init();
	while (fgets(line, sizeof(line), stdin)) {
		char *kind = strtok(line, " \n"), *earlier = strtok(NULL, "\n");

		if (strcmp(kind, "job") == 0 || strcmp(kind, "edit") == 0) {
			call_with(*kind == 'e', earlier);
			continue;
		}

		char *message = earlier ? slurm_xstrdup(earlier) : NULL;
		job_desc_msg_t job, before;

		slurm_init_job_desc_msg(&job);
		job.alloc_sid = strcmp(kind, "test") == 0 || strcmp(kind, "verbose") == 0 ? NO_VAL : 1;
		job.het_job_offset = NO_VAL;
		job.user_id = 0;
		job.min_nodes = 3;
		job.time_limit = INFINITE;
		job.pn_min_memory = 500 | MEM_PER_CPU;
		job.tres_per_node = "gres:gpu:a100:2";
		job.name = job.work_dir = job.account = job.qos = job.partition = huge;
		if (strcmp(kind, "verbose") == 0)
			job.reservation = job.clusters = job.tres_per_job = job.tres_per_node =
				job.tres_per_socket = job.tres_per_task = job.cpus_per_tres =
				job.mem_per_tres = job.licenses = job.features = job.prefer =
				job.dependency = job.array_inx = job.req_nodes = job.exc_nodes = huge;
		if (strcmp(kind, "place") == 0)
			job.partition = slurm_xstrdup("a,bb,c");
		memcpy(&before, &job, sizeof(job));

		int status = job_submit(&job, 0, &message);

		if (job.partition != huge) {
			slurm_xstrcat(&message, job.partition);
			slurm_xstrcat(&message, "\n");
			slurm_xstrcat(&message, job.admin_comment ?: "");
			slurm_xfree((void **)&job.partition);
			slurm_xfree((void **)&job.admin_comment);
			before.partition = NULL;
		}
		for (char *at = message; at && (at = strchr(at, '\n'));)
			*at = '|';
		printf("%d %d %s\n", status, !memcmp(&before, &job, sizeof(job)), message ?: "");
		fflush(stdout);
		slurm_xfree((void **)&message);
	}
	return fini();
}
