"""What sbatch makes of one line of directives for PBS or LSF: pairs of an option and its value."""

import getopt
import re
from collections.abc import Iterator

_Options = Iterator[tuple[str, str]]

_PBS = {
    "-a": "begin",
    "-A": "account",
    "-d": "chdir",
    "-w": "chdir",
    "-h": "hold",
    "-J": "array",
    "-t": "array",
    "-N": "job-name",
    "-p": "nice",
    "-q": "partition",
}
_BSUB = {"-c": "chdir", "-J": "job-name", "-q": "partition", "-W": "time", "-x": "exclusive"}
_PBS_RESOURCES = {
    "walltime": "time",
    "cput": "time",
    "pcput": "time",
    "mem": "mem",
    "file": "tmp",
    "nice": "nice",
    "proc": "constraint",
    "select": "nodes",
    "ncpus": "mincpus",
    "mpiprocs": "ntasks-per-node",
}
# sbatch looks for these names anywhere, so it reads `ngpus=1` as nothing and `ncpus=1` as CPUs.
_RESOURCE = re.compile(
    r"""
    ((?i:select|ncpus|mpiprocs)) = ([^:]*)
    | ( (?i:accelerator|naccelerators) | walltime | p?cput | p?v?mem | file | nice | proc | nodes
        | arch | host | opsys | other | software ) = ([^,]*)
    """,
    re.VERBOSE,
)


def from_pbs(words: list[str]) -> _Options:
    for flag, value in _split(words, "a:A:c:C:d:e:hIj:J:k:l:m:M:N:o:p:q:r:S:t:u:v:VW:w:z"):
        if flag in _PBS:
            yield _PBS[flag], value
        elif flag == "-l":
            yield from _pbs_resources(value)
        elif flag == "-W" and value.lower().startswith("depend="):
            yield "dependency", value.partition("=")[2]


def from_bsub(words: list[str]) -> _Options:
    words = ["-c" if word == "-cwd" else word for word in words]
    for flag, value in _split(words, "c:e:J:m:M:n:o:q:W:x"):
        if flag in _BSUB:
            yield _BSUB[flag], value
        elif flag == "-m":
            yield "nodelist", value
        elif flag == "-M":
            yield "mem-per-cpu", f"{value}K" if value.isdigit() else value
        elif flag == "-n":
            yield "ntasks", value.split(",", 1)[-1]


def _split(words: list[str], letters: str) -> list[tuple[str, str]]:
    try:
        options, rest = getopt.getopt(words, letters)
    except getopt.GetoptError as error:
        raise ValueError(f"{error.msg} by sbatch; --ignore-pbs passes over such lines") from error
    if rest:
        raise ValueError(f"a directive must be an option, not {rest[0]!r}")
    return options


def _pbs_resources(text: str) -> _Options:
    found = {(m[1] or m[3]).lower(): m[2] or m[4] or "" for m in _RESOURCE.finditer(text)}
    for name, value in found.items():
        if name == "nodes":
            yield from _pbs_nodes(value)
        elif name in ("mem", "file"):
            yield _PBS_RESOURCES[name], re.sub("[bB]$", "", value)
        elif name in _PBS_RESOURCES:
            yield _PBS_RESOURCES[name], value
    cpus, tasks = found.get("ncpus", ""), found.get("mpiprocs", "")
    if "select" in found and cpus.isdecimal() and tasks.isdecimal() and int(cpus) > int(tasks) > 0:
        yield "cpus-per-task", str(int(cpus) // int(tasks))
    if "naccelerators" in found or found.get("accelerator", "").lower().startswith("true"):
        yield "gres", f"gpu:{found.get('naccelerators', 1)}"


def _pbs_nodes(text: str) -> _Options:
    """Such as `2:ppn=4+n7`. Any word that it does not know is a node's name to sbatch."""
    nodes, tasks_per_node, names = 0, 0, []
    for part in re.split("[+:]", text):
        if part.startswith("gpus="):
            yield "gpus-per-node", part.removeprefix("gpus=")
        elif count := re.match(r"ppn=(\d+)", part):
            tasks_per_node += int(count[1])
        elif count := re.match(r"\d+", part):
            nodes += int(count[0])
        elif part:
            names.append(part)
    if nodes:
        yield "nodes", str(nodes)
    if tasks_per_node:
        yield "ntasks", str(tasks_per_node * (nodes or 1))
    if names:
        yield "nodelist", ",".join(names)
