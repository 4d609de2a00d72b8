"""A site file: a cluster's nodes, partitions and settings, in TOML. docs/sandbox.md defines it."""

import re
import shlex
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from swhen.jobs.errors import SwhenError
from swhen.jobs.hosts import expand_hosts
from swhen.jobs.site import NodeGroup, Partition, Site
from swhen.jobs.submission_bounds import count_hosts
from swhen.jobs.units import parse_duration, parse_megabytes
from swhen.jobs.validation import explain_faults

SANDBOX_SETTINGS = {
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_Core_Memory",
    "PriorityType": "priority/multifactor",
    "PriorityWeightAge": "1000",
    "SchedulerParameters": "batch_sched_delay=0,bf_interval=2,permit_job_expansion",
}
"""The settings for scheduling that hold unless `slurm` replaces them. All others are Slurm's."""
GPU_SHARES = frozenset({"shard", "mps"})
_MAX_NODES = 100_000


def _matching(pattern: str, rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(rule)
        return text

    return AfterValidator(check)


def _megabytes(value: object) -> object:
    return parse_megabytes(value) if isinstance(value, str) else value


def _as_slurm_spells(value: object) -> str:
    if isinstance(value, bool):
        return "YES" if value else "NO"
    if isinstance(value, list):
        return ",".join(map(_as_slurm_spells, value))
    if isinstance(value, str | int | float):
        return str(value)
    raise ValueError('it must be a number, a list, true, false or a string such as "2:00:00"')


def _splittable(line: str) -> str:
    if not shlex.split(line):
        raise ValueError("it must hold a command")
    return line


def _host_list(text: str) -> str:
    if count_hosts(text) > _MAX_NODES:
        raise ValueError(f"it must name at most {_MAX_NODES} nodes")
    if not expand_hosts(text):
        raise ValueError("it must name a node")
    return text


_Name = Annotated[str, _matching(r"\w[\w.+-]*", "a name must be letters, digits and _ . + -")]
_Prefix = Annotated[
    str, _matching(r"[A-Za-z][\w-]{0,39}", "it must be a letter and up to 39 of a-z, 0-9, _ and -")
]
_Hosts = Annotated[
    str,
    _matching(r"\w[\w.,\[\]-]*", "it must be a host list such as gpu[01-08]"),
    AfterValidator(_host_list),
]
_Feature = Annotated[
    str, _matching(r"\w[\w.:=/@+-]*", "a feature must be letters, digits and _ . : = / @ + -")
]
_License = Annotated[
    str, _matching(r"\w[\w.@+-]*", "a licence must be letters, digits and _ . @ + -")
]
_Gres = Annotated[str, _matching(r"\w+(:[\w.+-]+)?", "a GRES must be NAME or NAME:TYPE")]
_Line = Annotated[str, _matching(r"[^\x00-\x1f]+", "it must be one line of text")]
_Command = Annotated[_Line, AfterValidator(_splittable)]
_Value = Annotated[
    str,
    BeforeValidator(_as_slurm_spells),
    _matching(r'[^\x00-\x1f"#\\]+', "it must be one line, without quotes, # or backslashes"),
]
_Options = dict[Annotated[str, _matching(r"[A-Za-z]+", "an option must be letters")], _Value]
_Count = Annotated[int, Field(ge=1, le=2**53)]
_Small = Annotated[int, Field(ge=1, le=1024)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Nodes(_Table):
    """A group of nodes that are alike."""

    names: _Hosts | None = None
    """In the place of `prefix` and `count`."""
    prefix: _Prefix = "n"
    count: Annotated[int, Field(ge=1, le=_MAX_NODES)] = 1
    sockets: _Small = 1
    cores: _Small = 4
    """On each socket, as `threads` are on each core."""
    threads: _Small = 1
    memory: Annotated[_Count, BeforeValidator(_megabytes)] = 8000
    features: list[_Feature] = []
    weight: Annotated[int, Field(ge=0, lt=2**32 - 2)] = 1
    gres: dict[_Gres, _Count] = {}
    partitions: list[_Name]
    state: Literal["idle", "drain", "down", "cloud", "future"] = "idle"
    options: _Options = {}

    @property
    def size(self) -> int:
        return len(expand_hosts(self.names)) if self.names else self.count

    @property
    def cpus(self) -> int:
        return self.sockets * self.cores * self.threads

    @property
    def gpus(self) -> dict[str, int]:
        """By type; GPUs of no stated type are under the empty name."""
        kinds = ((*name.partition(":")[::2], count) for name, count in self.gres.items())
        return {kind: count for name, kind, count in kinds if name == "gpu"}

    @model_validator(mode="after")
    def _could_exist(self) -> Self:
        names = {name.partition(":")[0] for name in self.gres}
        if self.names and self.model_fields_set & {"prefix", "count"}:
            raise ValueError("a group must have `names`, or `prefix` and `count`, not both")
        for option in self.options:
            if option.lower() in ("nodename", "nodehostname", "nodeaddr", "bcastaddr", "port"):
                raise ValueError(f"a node's {option} cannot be set")
        if self.cpus > 65_533:
            raise ValueError(f"a node must have at most 65533 CPUs, not {self.cpus}")
        if sum(self.gpus.values()) > 1024:
            raise ValueError("a node must have at most 1024 GPUs")
        if "" in self.gpus and len(self.gpus) > 1:
            raise ValueError("a node's GPUs must all have a type, or none of them")
        if not self.gpus and (shared := names & GPU_SHARES):
            raise ValueError(f"a node with {min(shared)} must have a GPU")
        return self


class SiteFile(_Table):
    nodes: Annotated[list[Nodes], Field(min_length=1)]
    partitions: Annotated[dict[_Name, _Options], Field(min_length=1)]
    """The options of each, as slurm.conf names them."""
    licenses: dict[_License, Annotated[int, Field(ge=1, lt=2**32 - 2)]] = {}
    slurm: list[_Line] = []
    sacctmgr: list[_Command] = []
    scontrol: list[_Command] = []
    boot_seconds: Annotated[int, Field(ge=0, le=3600)] = 0
    """How long a cloud node takes to power up."""
    version: Annotated[str, _matching(r"\d\d\.\d\d?", 'it must be like "24.11"')] | None = None
    """The release of Slurm whose rules a replay follows."""
    unmodelled: list[_Line] = []
    """What the cluster has that the file cannot hold, for a replay to warn of."""

    def named_nodes(self) -> list[tuple[str, Nodes]]:
        """Groups with the same prefix are numbered on from each other."""
        last: Counter[str] = Counter()
        named: list[tuple[str, Nodes]] = []
        for group in self.nodes:
            named += ((name, group) for name in expand_hosts(group.names or ""))
            for _ in range(0 if group.names else group.count):
                last[group.prefix] += 1
                named.append((f"{group.prefix}{last[group.prefix]}", group))
        return named

    def to_site(self, name: str) -> Site:
        """Its totals and defaults, which are what a synthetic history needs."""
        groups = [
            NodeGroup(each.size, tuple(each.partitions), each.cpus, each.memory, each.gpus)
            for each in self.nodes
            if each.state != "future"
        ]
        partitions = [_partition(*each) for each in self.partitions.items()]
        return Site(name, tuple(partitions), tuple(groups))

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (count := sum(group.size for group in self.nodes)) > _MAX_NODES:
            raise ValueError(f"a site must have at most {_MAX_NODES} nodes, not {count}")
        for group in self.nodes:
            which = f"nodes {group.names or group.prefix}"
            if unknown := [name for name in group.partitions if name not in self.partitions]:
                raise ValueError(f"{which}: there is no [partitions.{unknown[0]}]")
            if len(set(group.partitions)) < len(group.partitions):
                raise ValueError(f"{which}: a partition is named twice")
        name, uses = Counter(name for name, _ in self.named_nodes()).most_common(1)[0]
        if uses > 1:
            raise ValueError(f"two nodes would be named {name}")
        if len(defaults := [p.name for p in self.to_site("").partitions if p.is_default]) > 1:
            raise ValueError(f"only one partition can be the default, not {' and '.join(defaults)}")
        return self


def _partition(name: str, options: dict[str, str]) -> Partition:
    values = {option.lower(): value for option, value in options.items()}

    def number(option: str) -> int | None:
        text = values.get(option.lower(), "unlimited")
        if text.lower() in ("unlimited", "infinite"):
            return None
        if not (text.isascii() and text.isdigit()):
            raise ValueError(f"{option} must be a whole number, not {text!r}")
        return int(text)

    try:
        if name.lower() == "default":
            raise ValueError("slurm.conf keeps this name for itself")
        if values.keys() & {"nodes", "partitionname"}:
            raise ValueError("its nodes must be given by `partitions` in [[nodes]]")
        return Partition(
            name,
            is_default=values.get("default", "no").lower() in ("yes", "true", "up", "1"),
            is_up=values.get("state", "up").lower() in ("up", "drain"),
            default_time=parse_duration(values.get("defaulttime", "")),
            max_time=parse_duration(values.get("maxtime", "")),
            max_nodes=number("MaxNodes"),
            memory_per_cpu_mb=number("DefMemPerCPU"),
            memory_per_node_mb=number("DefMemPerNode"),
        )
    except ValueError as error:
        raise ValueError(f"partitions.{name}: {error}") from error


def read_site_file(path: Path) -> SiteFile:
    try:
        return SiteFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise SwhenError(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        raise SwhenError(f"{path}: {explain_faults(error)}") from error
    except (ValueError, RecursionError) as error:
        raise SwhenError(f"{path} is not valid TOML: {error}") from error
