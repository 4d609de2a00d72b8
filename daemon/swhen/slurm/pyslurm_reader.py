"""Reading the queue through pyslurm, in place of squeue.

pyslurm's `Job` class has the requested resources only from 25.11, which is also when its older
`job` class, which always had them, is gone. So there is one reader for each.
"""

import logging
import os
import sys
from types import ModuleType
from typing import Any

from swhen.jobs.job import Request
from swhen.jobs.units import MINUTE
from swhen.jobs.users import user_name
from swhen.slurm import squeue
from swhen.slurm.command import SlurmError, calls, run
from swhen.slurm.queue_record import QueueRecord
from swhen.slurm.reader import ClusterReader
from swhen.slurm.tolerance import read_each

_log = logging.getLogger(__name__)
_NO_VALUE = 0xFFFFFFFE
_SAME_IN_BOTH = (
    *("array_task_id", "user_id", "partition", "time_limit", "account", "qos", "name"),
    *("submit_time", "eligible_time", "start_time", "end_time", "priority", "state_reason"),
    "admin_comment",
)
_ATTRIBUTES = {name: name for name in _SAME_IN_BOTH} | {
    "job_id": "id",
    "array_job_id": "array_id",
    "array_task_str": "array_tasks_waiting",
    "job_state": "state",
    "work_dir": "working_directory",
    "nodes": "allocated_nodes",
    "resv_name": "reservation",
    "het_job_id": "heterogeneous_id",
}
"""The newer class's name for each of the older one's keys."""


class PyslurmReader(ClusterReader):
    name = "pyslurm"

    def __init__(self, timeout: float, falls_back: bool = False) -> None:
        """Raises SlurmError, with the reason, unless pyslurm is there and fits this Slurm.

        If it `falls_back`, squeue is asked whenever pyslurm fails, be it for one job.
        """
        super().__init__(timeout)
        slurm = run(["scontrol", "--version"], timeout).split()[-1]
        self._pyslurm = _import_pyslurm()
        if _release(version := self._pyslurm.__version__) != _release(slurm):
            raise SlurmError(f"pyslurm {version} does not match Slurm {slurm}")
        os.environ["SLURM_BITSTR_LEN"] = "0"  # Or libslurm cuts long lists of tasks short.
        self._falls_back = falls_back

    def _records(self) -> list[QueueRecord]:
        calls["pyslurm"] += 1
        try:
            records = self._load()
        except Exception as error:  # Its errors have no common class, and vary with the release.
            if not self._falls_back:
                raise SlurmError(f"pyslurm failed: {error!r:.300}") from error
            records = squeue.read_records(self._timeout)
            if not self.fell_back:
                _log.warning("pyslurm failed, so squeue is asked until it works: %.300r", error)
            self.fell_back = True
        else:
            self.fell_back = False
        return records

    def _load(self) -> list[QueueRecord]:
        has_objects = hasattr(self._pyslurm.Job, "requested_tres")
        jobs = self._pyslurm.Jobs.load() if has_objects else self._pyslurm.job().get()
        read = _from_object if has_objects else _from_mapping
        if self._falls_back:
            return list(map(read, jobs.values()))
        return read_each("job", jobs.items(), lambda item: read(item[1]), lambda item: item[0])


def _import_pyslurm() -> ModuleType:
    flags = sys.getdlopenflags()
    try:
        import pyslurm
    except Exception as error:
        raise SlurmError(f"pyslurm does not import ({error})") from error
    finally:
        sys.setdlopenflags(flags)  # It changes how every later extension would be loaded.
    module: ModuleType = pyslurm
    return module


def _from_mapping(job: dict[str, Any]) -> QueueRecord:
    def text(key: str, default: str = "") -> str:
        """Without blanks around it, as from squeue."""
        return str(job[key] or default).strip()

    # pyslurm gives None for task 0, and for a name or a reason that reads "None".
    array_id = job["array_job_id"] or None
    return QueueRecord(
        job_id=job["job_id"],
        array_id=array_id,
        tasks=text("array_task_str", str(job["array_task_id"] or 0)) if array_id else "",
        state=job["job_state"],
        request=Request(
            user=user_name(job["user_id"]),
            partition=text("partition"),
            time_limit=_seconds(job["time_limit"]),
            account=text("account"),
            qos=text("qos"),
            name=text("name", "None"),
            work_dir=text("work_dir"),
        ),
        requested=text("tres_req_str"),
        allocated=text("tres_alloc_str"),
        node_list=text("nodes"),
        submit=job["submit_time"],
        eligible=job["eligible_time"] or None,
        start=job["start_time"] or None,
        end=job["end_time"] or None,
        priority=job["priority"],
        reason=text("state_reason", "None"),
        reservation=text("resv_name"),
        admin_comment=text("admin_comment"),
        het_job_id=job.get("het_job_id") or None,
        user_id=job["user_id"],
    )


def _from_object(job: Any) -> QueueRecord:
    return _from_mapping(
        {key: _attribute(job, name) for key, name in _ATTRIBUTES.items()}
        | {
            "tres_req_str": _tres_list(job.requested_tres),
            "tres_alloc_str": _tres_list(job.allocated_tres),
        }
    )


def _attribute(job: Any, name: str) -> Any:
    """Users' text need not be UTF-8, and then only the error has it."""
    try:
        return getattr(job, name)
    except UnicodeDecodeError as error:
        return error.object.decode(errors="backslashreplace")


def _tres_list(tres: Any) -> str:
    if tres is None:
        return ""
    items = {"cpu": tres.cpu, "node": tres.node, "mem": tres.mem}
    items |= {f"gres/{name}": item for name, item in tres.gres.items()}
    return ",".join(f"{name}={item.count}" for name, item in items.items() if item)


def _seconds(minutes: object) -> int | None:
    """pyslurm gives a word, None or a huge number for what is unlimited or not set."""
    return minutes * MINUTE if isinstance(minutes, int) and 0 < minutes < _NO_VALUE else None


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]
