"""Random partitions and sbatch options, and what real Slurm makes of them on idle nodes."""

import re
from typing import NamedTuple

from support import eventually
from swhen.jobs.units import DAY, parse_duration, parse_megabytes
from swhen.sched.nodes import node_table
from swhen.sites.site_file import Nodes, SiteFile
from verdicts import demand_of, objection

HARDWARE = (
    [{"count": 4, "sockets": 2, "cores": 4, "memory": 16000}],
    [{"count": 4, "sockets": 2, "cores": 2, "threads": 2, "memory": 16000}],
    [{"count": 3, "sockets": 2, "cores": 4, "memory": 32000, "gres": {"gpu:a100": 4, "fpga": 2}}],
    [{"count": 3, "sockets": 2, "cores": 4, "threads": 2, "memory": 32000, "gres": {"gpu": 2}}],
    [
        {"count": 2, "cores": 4, "memory": 8000, "features": ["old"]},
        {"count": 2, "sockets": 2, "cores": 6, "memory": 48000, "features": ["new"], "weight": 5},
    ],
    [
        {"count": 2, "cores": 8, "memory": 16000, "features": ["old"], "gres": {"gpu:v100": 2}},
        {"count": 2, "cores": 8, "memory": 16000, "features": ["new"], "gres": {"gpu:a100": 4}},
    ],
)
"""Sets of nodes. One job at a time runs on each, so each finds its nodes idle."""
PARTITIONS_ON_EACH = 8
QUICK = "SchedulerParameters=batch_sched_delay=0,bf_interval=1,sched_min_interval=0"
COMPARED = ("cpu", "mem", "node", "gres/gpu", "gres/fpga")
YEAR = 365 * DAY


class Outcome(NamedTuple):
    tres: dict[str, int] | None
    """None if the job is refused or does not start."""
    time_limit: int | None = None


def prefix(index):
    return "abcdefgh"[index]


def random_site(rng):
    nodes, partitions = [], {}
    for index, groups in enumerate(HARDWARE):
        names = [f"{prefix(index)}{number}" for number in range(PARTITIONS_ON_EACH)]
        nodes += [Nodes(prefix=f"{prefix(index)}n", partitions=names, **each) for each in groups]
        partitions |= {name: random_settings(rng) for name in names}
    return SiteFile(nodes=nodes, partitions=partitions, licenses={"matlab": 20})


def random_settings(rng):
    choices = (
        (0.7, [("DefMemPerCPU", 500), ("DefMemPerCPU", 1500), ("DefMemPerNode", 2000)]),
        (0.3, [("MaxMemPerCPU", 2000), ("MaxMemPerCPU", 3000), ("MaxMemPerNode", 12000)]),
        (0.25, [("DefCpuPerGPU", 2), ("DefCpuPerGPU", 3)]),
        (0.25, [("DefMemPerGPU", 3000)]),
        (0.15, [("OverSubscribe", "EXCLUSIVE")]),
        (0.2, [("MaxNodes", 1), ("MaxNodes", 2), ("MinNodes", 2)]),
        (0.1, [("MaxCPUsPerNode", 4), ("MaxCPUsPerNode", 6)]),
        (0.5, [("MaxTime", 60), ("MaxTime", 600)]),
        (0.5, [("DefaultTime", 10)]),
    )
    return dict(rng.choice(each) for odds, each in choices if rng.random() < odds)


def random_options(rng, index):
    node, groups = f"{prefix(index)}n", HARDWARE[index]
    gres = [name for group in groups for name in group.get("gres", ())]
    gpu = 1 if gres else 0.05
    kind = rng.choice(["", "", *(name[4:] + ":" for name in gres if name.startswith("gpu:"))])
    per_node = [f"--gres=gpu:{kind}1", f"--gres=gpu:{kind}2", f"--gpus-per-node={kind}2"]
    choices = (
        (0.45, "-N", [1, 1, 2, 2, 3, "1-2", "2-3"]),
        (0.5, "-n", [1, 2, 2, 3, 4, 4, 6, 8, 12, 20]),
        (0.4, "-c", [1, 2, 2, 3, 4, 6]),
        (0.25, "--ntasks-per-node=", [1, 2, 2, 4]),
        (0.45, "--mem", ["=1G", "=5G", "=14G", "=0", *(f"-per-cpu={n}G" for n in (1, 1, 2, 4))]),
        (0.4, "-t", [5, "0:90", 45, 120]),
        (0.07, "--time-min=", [3, 50]),
        (0.1, "--exclusive", [""]),
        (0.05, "--overcommit", [""]),
        (0.04, "--contiguous", [""]),
        (0.04, "--use-min-nodes", [""]),
        (0.05, "--mincpus=", [2, 5]),
        (0.1, "--", ["hint=nomultithread", "threads-per-core=1", "ntasks-per-core=1"]),
        (0.05, "--ntasks-per-socket=", [1, 2]),
        (0.07, f"-w{node}", [1, 3, "[1-2]"]),
        (0.05, f"-x{node}", [1, "[2-3]"]),
        (0.25 if len(groups) > 1 else 0.02, "-C", ["old", "new", "old|new", "[old|new]"]),
        (0.03, "-Lmatlab:", [1, 3, 21]),
        (0.4 * gpu, "", per_node),
        (0.25 * gpu, f"--gpus={kind}", [1, 2, 3, 4, 6]),
        (0.15 * gpu, f"--gpus-per-task={kind}", [1, 1, 2]),
        (0.07 * gpu, "--ntasks-per-gpu=", [1, 2]),
        (0.02 * gpu, "", ["--gpus-per-socket=1 --sockets-per-node=2"]),
        (0.12 * gpu, "--cpus-per-gpu=", [1, 2, 4]),
        (0.1 * gpu, "--mem-per-gpu=", ["2G", "6G"]),
    )
    drawn = [f"{flag}{rng.choice(each)}" for odds, flag, each in choices if rng.random() < odds]
    if "fpga" in gres and rng.random() < 0.2 and not any("--gres" in each for each in drawn):
        drawn.append(f"--gres=fpga:{rng.randint(1, 3)}")
    return [f"-p{prefix(index)}{rng.randrange(PARTITIONS_ON_EACH)}", *" ".join(drawn).split()]


def outcomes_on_slurm(slurm, jobs):
    """For each list of sbatch's arguments, its outcome and Slurm's words. They run side by side."""
    sbatch = "sbatch", "--parsable", "--output=/dev/null"
    submitted = [slurm.run(*sbatch, *arguments, check=False) for arguments in jobs]
    columns = "JobID:|,State:|,Reason:|,TimeLimit:|,tres-alloc:|,QOS:"
    rows = {}

    def are_settled():
        listing = slurm.run("squeue", "-ah", "-t", "all", "-O", columns).stdout
        rows.update((row[0], row[1:]) for row in (each.split("|") for each in listing.splitlines()))
        waiting = (row for row in rows.values() if row[0] == "PENDING")
        return not any(reason == "None" or "," in qos for _, reason, *_, qos in waiting)

    def outcome(result):
        if result.returncode:
            return Outcome(None), " ".join(result.stderr.split())
        state, reason, limit, tres, _ = rows[result.stdout.strip().partition(";")[0]]
        if state == "PENDING":
            return Outcome(None), reason
        return Outcome(compared(parse_tres(tres)), parse_duration(limit)), state

    eventually(are_settled)
    slurm.empty()
    return [outcome(result) for result in submitted]


def outcome_by_swhen(submission, site):
    """With as many of the nodes that the job wants as will fit. Also the reason for a refusal."""
    if reason := objection(submission, site):
        return Outcome(None), reason
    demand, table = demand_of(submission, site), node_table(site)
    sizes = range(demand.layout.wanted_nodes, demand.layout.min_nodes - 1, -1)
    fit = next(filter(None, (table.fit(demand.layout._replace(min_nodes=n)) for n in sizes)))
    return Outcome(compared(fit.tres), demand.time_limit), ""


def difference(arguments, ours, slurms, site):
    """Empty if they agree. Backfill may show `--time-min` as the limit, and none as a year."""
    asked = [int(each[7:]) for each in arguments if re.fullmatch(r"--gpus=\d+", each)]
    if slurms.tres and asked and 0 < slurms.tres.get("gres/gpu", 0) < asked[0]:
        return "size"  # 26.05 can run a job with fewer GPUs than it asks for.
    if not (ours.tres and slurms.tres):
        return "" if ours.tres == slurms.tres else "promised" if ours.tres else "refused"
    skipped = {} if site.config.counts_memory else {"mem": 0}
    skipped |= {"gres/gpu": 0, "gres/fpga": 0} if site.config.is_linear else {}
    if ours.tres | skipped != slurms.tres | skipped:
        return "size"
    is_loose = any(each.startswith("--time-min") for each in arguments)
    return "" if is_loose or (ours.time_limit or YEAR) == (slurms.time_limit or YEAR) else "limit"


def parse_tres(text):
    pairs = re.findall(r"([^,=]+)=([^,\s]+)", text)
    return {name: _megabytes(n) if name == "mem" else int(n) for name, n in pairs}


def compared(tres):
    return {name: tres[name] for name in COMPARED if tres.get(name)}


def _megabytes(text):
    return round(float(text[:-1]) * parse_megabytes(f"1{text[-1]}"))
