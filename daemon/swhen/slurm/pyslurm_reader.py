"""Reading the queue through pyslurm, in place of squeue.

pyslurm's `Job` class has the requested resources only from 25.11, which is also when its older
`job` class, which always had them, is gone. So there is one reader for each.
"""

import logging
import os
from types import ModuleType
from typing import Any

from swhen.jobs.job import Request
from swhen.jobs.units import MINUTE
from swhen.jobs.users import user_name
from swhen.slurm import squeue
from swhen.slurm.command import SlurmError, calls, run
from swhen.slurm.queue_record import QueueRecord
from swhen.slurm.reader import ClusterReader

_log = logging.getLogger(__name__)
_NO_VALUE = 0xFFFFFFFE
_SAME_IN_BOTH = (
    *("array_task_id", "user_id", "partition", "time_limit", "account", "qos", "name"),
    *("submit_time", "eligible_time", "start_time", "end_time", "priority", "state_reason"),
    "admin_comment",
)
_RENAMED = {
    "job_id": "id",
    "array_job_id": "array_id",
    "array_task_str": "array_tasks_waiting",
    "job_state": "state",
    "work_dir": "working_directory",
    "nodes": "allocated_nodes",
    "resv_name": "reservation",
    "het_job_id": "heterogeneous_id",
}


class PyslurmReader(ClusterReader):
    name = "pyslurm"

    def __init__(self, timeout: float) -> None:
        """Raises SlurmError, with the reason, unless pyslurm is there and fits this Slurm."""
        super().__init__(timeout)
        slurm = run(["scontrol", "--version"], timeout).split()[-1]
        try:
            import pyslurm
        except ImportError as error:
            raise SlurmError(f"pyslurm does not import ({error})") from error
        if _release(pyslurm.__version__) != _release(slurm):
            raise SlurmError(f"pyslurm {pyslurm.__version__} does not match Slurm {slurm}")
        os.environ["SLURM_BITSTR_LEN"] = "0"  # Or libslurm cuts long lists of tasks short.
        self._pyslurm: ModuleType = pyslurm
        self._failure = ""

    def _records(self) -> list[QueueRecord]:
        """One job that pyslurm cannot decode fails it for all, so squeue is asked then."""
        calls["pyslurm"] += 1
        try:
            if hasattr(self._pyslurm.Job, "requested_tres"):
                return [_from_object(job) for job in self._pyslurm.Jobs.load().values()]
            return [_from_mapping(job) for job in self._pyslurm.job().get().values()]
        except Exception as error:  # Its errors have no common class, and vary with the release.
            if (failure := type(error).__name__) != self._failure:
                _log.warning("pyslurm failed, so squeue is asked: %s", error)
            self._failure = failure
        return squeue.read_records(self._timeout)


def _from_mapping(job: dict[str, Any]) -> QueueRecord:
    task = job["array_task_id"]
    return QueueRecord(
        job_id=job["job_id"],
        array_id=job["array_job_id"],
        tasks=job["array_task_str"] or ("" if task is None else str(task)),
        state=job["job_state"],
        request=Request(
            user=user_name(job["user_id"]),
            partition=job["partition"] or "",
            time_limit=_seconds(job["time_limit"]),
            account=job["account"] or "",
            qos=job["qos"] or "",
            name=job["name"] or "",
            work_dir=job["work_dir"] or "",
        ),
        requested=job["tres_req_str"] or "",
        allocated=job["tres_alloc_str"] or "",
        node_list=job["nodes"] or "",
        submit=job["submit_time"],
        eligible=job["eligible_time"] or None,
        start=job["start_time"] or None,
        end=job["end_time"] or None,
        priority=job["priority"],
        reason=job["state_reason"] or "",
        reservation=job["resv_name"] or "",
        admin_comment=job["admin_comment"] or "",
        het_job_id=job.get("het_job_id") or None,
        user_id=job["user_id"],
    )


def _from_object(job: Any) -> QueueRecord:
    return _from_mapping(
        {name: getattr(job, name) for name in _SAME_IN_BOTH}
        | {old: getattr(job, new) for old, new in _RENAMED.items()}
        | {
            "tres_req_str": _tres_list(job.requested_tres),
            "tres_alloc_str": _tres_list(job.allocated_tres),
        }
    )


def _tres_list(tres: Any) -> str:
    if tres is None:
        return ""
    items = {"cpu": tres.cpu, "node": tres.node, "mem": tres.mem}
    items |= {f"gres/{name}": item for name, item in tres.gres.items()}
    return ",".join(f"{name}={item.count}" for name, item in items.items() if item)


def _finite(value: object) -> int | None:
    """pyslurm gives a word, None or a huge number for what is unlimited or not set."""
    return value if isinstance(value, int) and 0 < value < _NO_VALUE else None


def _seconds(minutes: object) -> int | None:
    return (_finite(minutes) or 0) * MINUTE or None


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]
