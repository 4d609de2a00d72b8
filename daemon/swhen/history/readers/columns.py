"""Which of sacct's fields each column of a table stands for, and in what unit."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from swhen.history.readers import cells
from swhen.jobs.units import MINUTE

_TEXTS = {
    "user": "user_name user_hash username_genid owner",
    "uid": "user_id id_user",
    "account": "account_hash project project_name project_name_genid",
    "partition": "partition_name vc queue queue_name",
    "qos": "",
    "jobname": "name name_hash",
    "workdir": "work_dir_hash working_directory",
    "state": "job_state status job_status state_simple",
    "exitcode": "exit_status",
    "gputype": "",
    "cluster": "machine_name",
    "nodelist": "",
    "allocatednodelist": "",
    "constraints": "",
    "submitline": "",
    "admincomment": "",
    "reqtres": "",
    "reqgres": "gres",
    "alloctres": "",
}
_IDS = {"jobid": "cobalt_jobid job id_job job_number id", "jobidraw": ""}
_TIMES = {
    "submit": "submit_time submission_time submitted submitted_at submitted_time submit_date"
    " time_submit queued_timestamp",
    "eligible": "eligible_time time_eligible",
    "start": "start_time started started_at start_date time_start start_timestamp",
    "end": "end_time ended ended_at end_date finish_time finished_at time_end end_timestamp",
}
_COUNTS = {
    "reqcpus": "cpus_req cpus_requested requested_cpus processors_req requested_processors"
    " cores_req cores_requested num_cores_req cpu_num num_cpus cpus cores processors",
    "reqnodes": "nodes_req nodes_requested requested_nodes num_nodes_req node_num num_nodes"
    " node_count nodes",
    "gpus": "req_gpus gpus_req gpus_requested requested_gpus num_gpus_req gpu_num num_gpus"
    " gpu_count ngpus",
    "ncpus": "",
    "nnodes": "",
    "alloccpus": "allocated_cpus allocated_processors processors_used cores_used num_cores_alloc",
    "allocnodes": "allocated_nodes nodes_alloc nodes_used num_nodes_alloc",
    "priority": "",
    "companionof": "",
    "arrayid": "array_job_id id_array_job",
    "arraytask": "array_task_id array_pos array_index id_array_task",
}
_DURATIONS = {
    "timelimit": "timelimit_raw timelimit_r wallclock_req requested_time req_time req_walltime"
    " walltime_req requested_walltime wall_time",
    "elapsed": "elapsed_raw elapsed_time run_time wallclock_used duration",
    "wait": "wait_time queue_wait queue_wait_time queued_wait",
    "planned": "reserved",
    "suspended": "time_suspended",
}
_SIZES = {"reqmem": "mem_req memory_req requested_memory memory mem"}

NAMES = _IDS | _TEXTS | _TIMES | _COUNTS | _DURATIONS | _SIZES
"""Each field, and the other names that it goes by. Where a table has several, the first counts."""
TIMES = tuple(_TIMES)

_SACCT_SYNONYMS = {"timelimitraw", "timelimitr", "elapsedraw", "reserved"}
_IN_MINUTES = {"timelimitraw", "timelimitr"}
_OPEN_UNIT = {"timelimit", "walltime"}
_ESCAPED_FORMULA = ("'=", "'+", "'-", "'@")


def plain_name(name: str) -> str:
    """Case, spaces and punctuation do not count, nor a width as in `JobName%30`."""
    return re.sub(r"%-?\d+$|[\W_]", "", name.strip().lower())


def _spellings(field: str) -> list[tuple[str, float | None]]:
    """The names of a field, also with a unit after them, and what that unit is worth."""
    names = [field, *map(plain_name, NAMES[field].split())]
    units: dict[str, float] = {}
    if field in _DURATIONS or field in _SIZES:
        units.update(cells.SECONDS_IN if field in _DURATIONS else cells.MEGABYTES_IN)
    stated = [(name + unit, worth) for name in names for unit, worth in units.items()]
    return [*((name, MINUTE if name in _IN_MINUTES else None) for name in names), *stated]


_SPELLINGS = {field: _spellings(field) for field in NAMES}


class Columns:
    """A table's header. `row` gives the values of a record as `sacct_fields` takes them."""

    def __init__(self, header: Sequence[str], has_points: bool = True) -> None:
        self.header = [name.strip() for name in header]
        self.names = [plain_name(name) for name in header]
        self.position: dict[str, int] = {}
        self._has_points = has_points
        self._units: dict[str, float | None] = {}
        first_at = {name: at for at, name in reversed(list(enumerate(self.names)))}
        for field, spellings in _SPELLINGS.items():
            if found := next((each for each in spellings if each[0] in first_at), None):
                self.position[field], self._units[field] = first_at[found[0]], found[1]
        self._respellers = {field: self._respeller(field) for field in self.position}

    @property
    def is_sacct(self) -> bool:
        """Whether the names are sacct's own."""
        return all(
            self.header[at].lower().partition("%")[0] in (field, *_SACCT_SYNONYMS)
            for field, at in self.position.items()
        ) and not {"wait", "gpus"} & set(self.position)

    @property
    def has_open_limit_unit(self) -> bool:
        """Whether the limit goes by a name under which some give seconds, and some minutes."""
        return "timelimit" in self.position and self.names[self.position["timelimit"]] in _OPEN_UNIT

    def set_limit_unit(self, seconds: int) -> None:
        self._units["timelimit"] = seconds
        self._respellers["timelimit"] = self._respeller("timelimit")

    def lacking(self) -> list[str]:
        """The fields without which there are no jobs, by sacct's names."""
        has = self.position.keys()
        has_start = bool(has & {"start", "wait", "planned"})
        needs = {
            "JobID": has & {"jobid", "jobidraw"},
            "Submit": "submit" in has,
            "Start": has_start or has >= {"end", "elapsed"},
            "End": "end" in has or (has_start and "elapsed" in has),
        }
        return [name for name, is_met in needs.items() if not is_met]

    def row(self, values: Sequence[str]) -> dict[str, str]:
        row = {}
        for field, at in self.position.items():
            text, respell = values[at].strip(), self._respellers[field]
            try:
                row[field] = respell(text) if respell and text else text
            except ValueError as error:
                if field != "suspended":  # It may be a flag, or cut short.
                    raise ValueError(f"{field}: {error}") from None
        return row

    def in_own_words(self, cause: str) -> str:
        """A cause that opens with a field's name, with the header's name in its place."""
        field = re.split(r"\W", cause, maxsplit=1)[0]
        at = self.position.get(field.lower())
        return cause if at is None else self.header[at] + cause.removeprefix(field)

    def _respeller(self, field: str) -> Callable[[str], str] | None:
        unit, points = self._units[field] or 1, self._has_points
        respell: Callable[[str], str]
        if field in _COUNTS:
            respell = partial(cells.as_count, has_points=points)
        elif field in _DURATIONS:
            respell = partial(
                cells.as_duration, has_points=points, seconds_each=unit, is_slurms=self.is_sacct
            )
        elif field in _SIZES:
            respell = partial(cells.as_size, has_points=points, megabytes_each=unit)
        elif field == "jobname":
            return lambda text: text[1:] if text.startswith(_ESCAPED_FORMULA) else text
        elif field in _TEXTS:
            return lambda text: "" if text in _NO_TEXT else text
        else:
            return None

        def is_missing(text: str) -> bool:
            """A priority can be any 32-bit number."""
            return text.lower() in cells.MISSING or (
                field != "priority" and cells.is_no_value(text)
            )

        return lru_cache(256)(lambda text: "" if is_missing(text) else respell(text))


_NO_TEXT = {"NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "(null)", "\\N"}


def renamed(header: Sequence[str], renames: Sequence[str]) -> list[str]:
    """A header with the names that `THEIRS=OURS` gives. These win over any other column."""
    names = [plain_name(name) for name in header]
    new: dict[int, str] = {}
    for theirs, _, ours in (rename.partition("=") for rename in renames):
        if plain_name(theirs) not in names:
            raise ValueError(f"--columns renames {theirs!r}, which the header does not have")
        if ours and not Columns([ours]).position:
            raise ValueError(f"--columns must rename to a field such as Submit, not {ours!r}")
        new[names.index(plain_name(theirs))] = ours
    taken = Columns(list(new.values())).position.keys()
    return [
        new.get(at, "-" if taken & Columns([name]).position.keys() else name)
        for at, name in enumerate(header)
    ]
