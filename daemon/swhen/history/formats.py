"""Finding out what kind of log a file is."""

from datetime import tzinfo
from itertools import chain
from pathlib import Path

from swhen.history.lines import LogError, read_lines
from swhen.history.log import Log
from swhen.history.resizes import join_resized
from swhen.history.sacct import SACCT_COMMAND, SacctLog
from swhen.history.swf import SwfLog
from swhen.jobs.job import Job, JobKey, Request
from swhen.jobs.site import Site

_MAX_TITLE_LINES = 10


def open_log(path: Path, zone: tzinfo | None = None) -> Log:
    """The reader for a file, chosen by its content. A title above sacct's header is passed over."""
    lines = read_lines(path)
    title: list[int] = []
    for number, line in lines:
        if SacctLog.starts_with(line):
            return SacctLog(str(path), chain([(number, line)], lines), zone)
        if not title and SwfLog.starts_with(line):
            return SwfLog(str(path), chain([(number, line)], lines))
        if line.strip():
            title.append(number)
        if len(title) > _MAX_TITLE_LINES:
            break
    if not title:
        raise LogError(str(path), None, "the file is empty")
    cause = "a log must be SWF, or sacct's output with its header line, as from: "
    raise LogError(str(path), title[0], cause + SACCT_COMMAND)


def read_log(path: Path, zone: tzinfo | None = None) -> tuple[list[Job], Site]:
    """A whole log's jobs, each once, in order of submission and then in the log's own."""
    log = open_log(path, zone)
    requests: dict[Request, Request] = {}
    jobs: dict[JobKey, Job] = {}
    for job in log:
        shared = requests.setdefault(job.request, job.request)
        jobs[job.key] = job if shared is job.request else job._replace(request=shared)
    return join_resized(sorted(jobs.values(), key=lambda job: job.submit)), log.site
