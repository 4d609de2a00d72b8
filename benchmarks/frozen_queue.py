"""Score start times on a real Slurm whose queue leaves nothing to chance. The jobs are synthetic.

    python benchmarks/frozen_queue.py --record history.txt --seed 100
    python benchmarks/frozen_queue.py --history history.txt --seed 1

Jobs of many kinds arrive in one burst, each runs until just before its limit, and nothing arrives
later. Each pending job is then asked about once. A start is right if it is off by at most 20 s plus
15% of the wait. The history is ten copies of another burst, from which a daemon can learn that jobs
here use their time. A user with no daemon, but with that history, asks too ("alone"). A run takes 5
to 8 minutes, and needs root, to submit as several users.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from random import Random

from live_queue import (
    ALONE,
    POLL_SECONDS,
    Record,
    Run,
    add_options,
    open_run,
    read_records,
    system_users,
    with_outcomes,
)

from swhen.jobs.errors import SwhenError

KINDS = {
    "odd threads": "-c 3",
    "whole cores": "-n 2 --hint nomultithread",
    "spread": "-N 2 -n 6",
    "node range": "-N 1-3 --ntasks-per-node 4",
    "fat memory": "-c 2 --mem 40G",
    "memory per cpu": "-n 2 --mem-per-cpu 6G",
    "scratch": "--gres lscratch:60",
    "named node": "-w thin2 -c 4",
    "excluded nodes": "-x thin[1-3] -c 4",
    "higher tier": "-p express -c 6",
    "preemptible": "-p spare -c 6",
    "preempts": "-p owner -c 4 --begin now+75",
    "nice": "--nice=500 -c 2",
    "heterogeneous": "-c 4 : -p accel --gres gpu:l4:1",
    "singleton": "-J nightly -d singleton -c 2",
    "chain": "-d afterany:{chain} -c 2",
    "any gpus": "-p accel --gres gpu:2",
    "scarce gpus": "-p accel --gres gpu:h100:2",
    "gpu per task": "-p accel -n 2 --gpus-per-task 1",
}
ONE_MORE = ("singleton", "chain", "odd threads", "any gpus")
"""Every kind is submitted twice, and these three times."""
USERS, COPIES = 3, 10
_MARGIN = 5
"""Seconds by which a job ends before its limit."""
_PATIENCE = 20 * 60


def submit_burst(run: Run, users: Sequence[str], seed: int) -> dict[str, str]:
    """Returns the kind of each job."""
    random, kinds = Random(seed), {}
    order = [*KINDS, *KINDS, *ONE_MORE]
    random.shuffle(order)
    run.submit(
        users[1], ["-J", "preempted", "-t", "6", "-p", "spare", "-w", "owned1", "-c", "8"], 355
    )
    chain = run.submit(users[0], ["-J", "chain", "-t", "1", "-c", "2"], 60 - _MARGIN)
    kinds[chain] = "chain"
    for kind in order:
        user = users[0] if kind in ("singleton", "chain") else random.choice(users)
        minutes = 1 if kind in ("higher tier", "chain") else random.choice((1, 1, 2))
        flags = ["-J", kind.replace(" ", "-"), "-t", str(minutes)]
        flags += KINDS[kind].format(chain=chain).split()
        job = run.submit(user, flags, 60 * minutes - _MARGIN)
        kinds[job] = kind
        chain = job if kind == "chain" else chain
        time.sleep(0.3)
    return kinds


def measure(args: argparse.Namespace) -> list[Record]:
    users = system_users(USERS)
    accounts = [f"add user {','.join(users)} Account=shared"]
    with open_run(args, Path(__file__).with_suffix(".toml"), accounts, copies=COPIES) as run:
        kinds = submit_burst(run, users, args.seed)
        if args.record:
            run.record_history(args.record)
            return []
        time.sleep(5 * POLL_SECONDS)  # For the backfill scheduler's estimates, too.
        pending = run.pending()
        jobs = [job for job in pending if job.partition("+")[2] in ("", "0")]
        questions = [run.ask_about(job, pending[job]) for job in jobs]
        without_daemon = run.ask_alone(jobs)
        for job, question in zip(jobs, questions, strict=True):
            question["answers"][ALONE] = without_daemon[job]
            run.keep({"kind": kinds[job.partition("+")[0]]} | question)
        deadline = time.monotonic() + _PATIENCE
        while run.pending() and time.monotonic() < deadline:
            time.sleep(5)
        run.keep_outcomes()
        return run.records


def is_right(question: Record, said: float | None) -> bool:
    start = question["start"]
    return bool(said and start and abs(said - start) <= 20 + 0.15 * (start - question["asked"]))


def report(records: Sequence[Record]) -> None:
    questions = with_outcomes(records)
    daemons = list(questions[0]["answers"])
    print("Seconds from the question to the start; * marks a wrong or missing one")
    titles = [title for name in daemons for title in (name, "90%")]
    print(f"{'job':6}{'kind':16}", *(f"{title:>7} " for title in ("true", *titles, "squeue")))
    for q in sorted(questions, key=lambda q: q["start"] or q["watched_until"]):
        cells = [_cell(q, q["start"])]
        for said in q["answers"].values():
            cells += [_cell(q, said["start"], is_judged=True), _cell(q, said["bound"])]
        print(f"{q['job']:6}{q['kind']:16}", *cells, _cell(q, q["squeue"], is_judged=True))
    print(f"{len(questions)} pending jobs; {sum(not q['start'] for q in questions)} never started")
    for name in (*daemons, "squeue"):
        starts = [q["answers"][name]["start"] if name in daemons else q[name] for q in questions]
        right = sum(map(is_right, questions, starts))
        line = (
            f"{name}: {sum(map(bool, starts))} answered, {right} right ({right / len(starts):.0%})"
        )
        if name in daemons:
            bounds = [(q["answers"][name]["bound"], q["start"]) for q in questions]
            line += f", {sum(bool(b and t and t <= b) for b, t in bounds)} within the 90% bound"
        print(line)


def _cell(question: Record, moment: float | None, is_judged: bool = False) -> str:
    text = f"{moment - question['asked']:.0f}" if moment else "-"
    return f"{text:>7}{'*' if is_judged and not is_right(question, moment) else ' '}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_options(parser)
    args = parser.parse_args()
    try:
        records = read_records(args.score) if args.score else measure(args)
        if not args.record:
            report(records)
    except (SwhenError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
