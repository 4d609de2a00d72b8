"""Completing the queue's records with what scontrol says of the same jobs."""

import logging
from collections import defaultdict
from collections.abc import Iterable

from swhen.jobs.arrays import parse_tasks
from swhen.jobs.layout import IMPLIES_MOST_NODES
from swhen.jobs.site import Site
from swhen.jobs.submission import NO_LIMIT, Submission
from swhen.slurm.job_details import JobDetails
from swhen.slurm.job_options import parse_options, without_defaults
from swhen.slurm.queue_record import WAITING_STATES, QueueRecord

_GUESSES_MOST_NODES = (23, 11)
"""From this release, for a job that Slurm has not yet tried, as a held one."""
_log = logging.getLogger(__name__)


class RecordJoiner:
    """For one reading of the queue. The details must have been read before the records."""

    def __init__(self, details: Iterable[JobDetails], site: Site) -> None:
        self._partitions = {each.name: each for each in site.partitions}
        self._guesses = site.config.version >= _GUESSES_MOST_NODES
        self._implies_most_nodes = site.config.version >= IMPLIES_MOST_NODES
        self._details = {(each.user_id, each.job_id): each for each in details}
        self._single_tasks: dict[tuple[int, int], list[JobDetails]] = defaultdict(list)
        for each in self._details.values():
            is_single = each.job_id != each.array_id and each.tasks.isdigit()
            if each.array_id and is_single and each.status.get("JobState") == "PENDING":
                self._single_tasks[each.user_id, each.array_id].append(each)
        self._shared: dict[Submission, Submission] = {}

    def complete(self, record: QueueRecord) -> list[QueueRecord]:
        details = self._details.get((record.user_id, record.job_id))
        if details is None:
            return [record]
        try:
            parts = self._split(record, details)
        except ValueError:
            parts = [(record, details)]
        return [self._with_options(*part) for part in parts]

    def _split(
        self, record: QueueRecord, details: JobDetails
    ) -> list[tuple[QueueRecord, JobDetails]]:
        """squeue folds waiting tasks that have records of their own into their array's."""
        if record.state != "PENDING" or not record.tasks:
            return [(record, details)]
        throttle = details.throttle
        singles = self._single_tasks.get((record.user_id, record.job_id), [])
        tasks = set(parse_tasks(record.tasks)) if singles else set()
        if not (folded := [each for each in singles if int(each.tasks) in tasks]):
            return [(record._replace(tasks=record.tasks.partition("%")[0] + throttle), details)]
        rest = ",".join(map(str, sorted(tasks - {int(each.tasks) for each in folded})))
        reason = details.text("Reason") if "," in record.reason else record.reason
        parts = [(_as_task(record, each, throttle), each) for each in folded]
        if rest:
            parts.append((record._replace(tasks=rest + throttle, reason=reason), details))
        return parts

    def _with_options(self, record: QueueRecord, details: JobDetails) -> QueueRecord:
        # From 23.02 scontrol keeps the request of a job that has started, which squeue does not.
        requested = details.option("ReqTRES") or record.requested
        record = record._replace(dependency=details.text("Dependency"), requested=requested)
        try:
            submission = self._submission(record, details)
        except (ValueError, KeyError) as error:
            _log.debug("the options of job %d cannot be read: %r", record.job_id, error)
            return record
        return record._replace(submission=self._shared.setdefault(submission, submission))

    def _submission(self, record: QueueRecord, details: JobDetails) -> Submission:
        request, is_pending = record.request, record.state in WAITING_STATES
        asked = parse_options(
            details.options,
            details.status["JobState"] in WAITING_STATES,
            self._guesses and not record.priority,
        )
        likely, _, most = details.option("NumNodes").partition("-")
        if self._implies_most_nodes and likely != most == details.option("NumTasks"):
            # Or it asked for just this range, which is far rarer and looks the same.
            asked = asked._replace(nodes=None if asked.nodes == 1 else asked.nodes, max_nodes=None)
        rules = [self._partitions[name] for name in request.partitions if name in self._partitions]
        return without_defaults(asked, rules)._replace(
            user=request.user,
            partition=request.partition,
            time_limit=request.time_limit or NO_LIMIT,
            account=request.account,
            qos=request.qos,
            name=request.name,
            work_dir=request.work_dir,
            time_min=details.duration("TimeMin"),
            reservation=record.reservation,
            is_heterogeneous=record.het_job_id is not None,
            is_held=is_pending and not record.priority,
            has_dependency=is_pending and bool(record.dependency),
            dependency=record.dependency if is_pending else "",
            begin=record.eligible if is_pending and record.reason == "BeginTime" else None,
            begins_later=is_pending and record.reason == "BeginTime",
            deadline=details.number("Deadline"),
            nice=int(details.status["Nice"]) or None,
            unmodelled=asked.unmodelled + ("--reboot",) * (details.text("Reboot") == "1"),
        )


def _as_task(array: QueueRecord, task: JobDetails, throttle: str) -> QueueRecord:
    return array._replace(
        job_id=task.job_id,
        tasks=task.tasks + throttle,
        request=array.request._replace(
            time_limit=task.duration("TimeLimit"),
            account=task.text("Account"),
            qos=task.text("QOS"),
        ),
        reservation=task.option("Reservation"),
        submit=task.number("SubmitTime") or array.submit,
        eligible=task.number("EligibleTime"),
        start=task.number("StartTime"),
        priority=task.number("Priority"),
        reason=task.text("Reason"),
    )
