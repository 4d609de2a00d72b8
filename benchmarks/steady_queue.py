"""Score forecasts on a real Slurm under a steady, random, synthetic workload.

    python benchmarks/steady_queue.py --record history.txt --seed 100 --minutes 35
    python benchmarks/steady_queue.py --history history.txt --peer ../release --output run.jsonl
    python benchmarks/steady_queue.py --score run.jsonl

Fair share drifts, limits bind, and jobs end early, time out or are cancelled. Each daemon is asked
before every submission, and again if the job is still pending a little later. Jobs go on arriving
until those that were asked about have started. It needs root, to submit as several users.
"""

import argparse
import sched
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median

from live_queue import (
    OURS,
    PEER,
    Record,
    Run,
    add_options,
    open_run,
    read_records,
    system_users,
    with_outcomes,
)
from steady_workload import ACCOUNTS, Arrival, arrivals

from swhen.jobs.curve import HORIZONS
from swhen.jobs.errors import SwhenError

QUICK_INTERVALS = "batch_sched_delay=0,bf_interval=5,bf_resolution=10,sched_interval=5"
DEFAULT_INTERVALS = "bf_interval=30"


class Users:
    """Submits and cancels jobs on time, and asks about those that arrive within `window`."""

    def __init__(self, run: Run, names: Sequence[str], window: range, delay: int) -> None:
        self._run, self._names, self._window, self._delay = run, names, window, delay
        self._timers = sched.scheduler(time.monotonic)
        self._began = time.monotonic()
        self._last_job: dict[str, str] = {}

    def wait_until(self, after: float) -> None:
        while (left := self._began + after - time.monotonic()) > 0:
            time.sleep(min(left, self._timers.run(blocking=False) or left))

    def submit(self, arrival: Arrival) -> None:
        habit, user = arrival.habit, self._names[arrival.habit.user]
        flags = ["-J", habit.name, "-t", str(habit.minutes), *habit.flags.split()]
        if earlier := self._last_job.get(habit.follows):
            flags += ["-d", f"afterany:{earlier}"]
        is_asked = int(arrival.after) in self._window
        question = self._run.ask_before(user, flags) if is_asked else None
        job = self._last_job[habit.name] = self._run.submit(user, flags, arrival.seconds)
        facts: Record = {"job": job, "user": user, "flags": flags}
        if arrival.cancelled_after:
            facts["cancelled"] = time.time() + arrival.cancelled_after
            self._timers.enter(arrival.cancelled_after, 0, self._run.slurm, ("scancel", "-Q", job))
        if question:
            self._run.keep(facts | question)
            self._timers.enter(self._delay, 0, self._ask_if_pending, (facts,))

    def are_waiting(self) -> bool:
        """Whether any job that was asked about has yet to start."""
        asked = {each["job"] for each in self._run.records}
        return any(job.partition("_")[0] in asked for job in self._run.pending())

    def _ask_if_pending(self, facts: Record) -> None:
        """Of an array, about its last task."""
        pending = self._run.pending()
        if tasks := [job for job in pending if job.partition("_")[0] == facts["job"]]:
            self._run.keep(facts | self._run.ask_about(max(tasks), pending[max(tasks)]))


def measure(args: argparse.Namespace) -> list[Record]:
    names = system_users(len(ACCOUNTS))
    accounts = [
        f"add user {name} Account={account} QOS=normal,quick DefaultQOS=normal"
        for name, account in zip(names, ACCOUNTS, strict=True)
    ]
    intervals, delay = (DEFAULT_INTERVALS, 40) if args.default_intervals else (QUICK_INTERVALS, 10)
    site = Path(__file__).with_suffix(".toml")
    first = 0 if args.record else round(60 * args.warm_up)
    last = first + round(60 * args.minutes)
    with open_run(args, site, accounts, [f"SchedulerParameters={intervals}"]) as run:
        users = Users(run, names, range(0) if args.record else range(first, last), delay)
        for arrival in arrivals(args.seed, args.gap):
            users.wait_until(arrival.after)
            if arrival.after > last + 60 * args.tail:
                break
            if arrival.after > last + (0 if args.record else delay) and not users.are_waiting():
                break
            users.submit(arrival)
        if args.record:
            run.record_history(args.record)
        else:
            run.keep_outcomes()
        return run.records


def started_within(question: Record, seconds: float) -> bool | None:
    """None if the run cannot tell, or if the job was due to be cancelled by then."""
    deadline = question["asked"] + seconds
    if question.get("cancelled", deadline) < deadline:
        return None
    if question["start"] is not None:
        return bool(question["start"] < deadline)
    return False if question["watched_until"] >= deadline else None


def brier_scores(questions: Sequence[Record], daemon: str | None) -> dict[int, float]:
    """At each horizon with both outcomes. The base rate stands in for missing odds, or a daemon."""
    scores = {}
    for index, horizon in enumerate(HORIZONS):
        known = [(q, hit) for q in questions if (hit := started_within(q, horizon)) is not None]
        if known and 0 < (rate := fmean(hit for _, hit in known)) < 1:
            curves = ((daemon and q["answers"][daemon]["odds"], hit) for q, hit in known)
            scores[horizon] = fmean(((c[index] if c else rate) - hit) ** 2 for c, hit in curves)
    return scores


def report_odds(questions: Sequence[Record], daemons: Sequence[str]) -> None:
    base = brier_scores(questions, None)
    if not base:
        print("  no horizon has both outcomes")
        return
    print(f"  {'Brier score':12}{'mean':>8}", *(f"{h // 60:>4} min" for h in base), " no odds")
    means = {}
    for name in (*daemons, None):
        scores = brier_scores(questions, name).values()
        means[name] = fmean(scores)
        silent = sum(not q["answers"][name]["odds"] for q in questions) if name else ""
        cells = (f"{score:8.4f}" for score in scores)
        print(f"  {name or 'base rate':12}{means[name]:8.4f}", *cells, f"{silent:>8}")
    if means.get(PEER):
        print(f"  {OURS}'s is {means[OURS] / means[PEER]:.2f} times the peer's")


def report_starts(questions: Sequence[Record], daemon: str) -> None:
    pairs = [
        (abs(said - q["start"]), abs(q["squeue"] - q["start"]))
        for q in questions
        if (said := q["answers"][daemon]["start"]) and q["squeue"] and q["start"]
    ]
    if not pairs:
        print(f"  {daemon}: no job has a start from both it and squeue")
        return
    ours, slurms = (
        f"mean {fmean(e):.0f} s, median {median(e):.0f} s" for e in zip(*pairs, strict=True)
    )
    print(f"  {daemon}: error of {len(pairs)} starts: {ours}; squeue's: {slurms}")


def report_bounds(questions: Sequence[Record], daemon: str, which: str = "jobs") -> None:
    bounds = [(q, bound) for q in questions if (bound := q["answers"][daemon]["bound"])]
    outcomes = (started_within(q, max(bound - q["asked"], 0) + 1) for q, bound in bounds)
    held = [each for each in outcomes if each is not None]
    share = f"{fmean(held):.1%}" if held else "none"
    print(
        f"  {daemon}: the 90% bound held for {share} of {len(held)} {which};"
        f" {len(questions) - len(bounds)} had no bound"
    )


def report(records: Sequence[Record]) -> None:
    questions = with_outcomes(records)
    before, pending = ([q for q in questions if q["question"] == k] for k in ("forecast", "job"))
    daemons = list(questions[0]["answers"])
    waited = [q for q in before if started_within(q, 10) is False]
    unstarted = sum(q["start"] is None for q in before)
    print(
        f"Before submission: {len(before)} jobs, of which {len(waited)} waited 10 s or more"
        f" and {unstarted} were not seen to start"
    )
    report_odds(before, daemons)
    for daemon in daemons:
        report_bounds(before, daemon)
        report_bounds(waited, daemon, "jobs that waited")
    estimates = sum(q["squeue"] is not None for q in pending)
    print(f"While pending: {len(pending)} jobs, of which squeue gave a start for {estimates}")
    report_odds(pending, daemons)
    for daemon in daemons:
        report_starts(pending, daemon)
        report_bounds(pending, daemon)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_options(parser)
    parser.add_argument("--minutes", type=float, default=60, help="of questions, or of recording")
    parser.add_argument("--warm-up", type=float, default=5, help="minutes before the questions")
    parser.add_argument("--tail", type=float, default=20, help="most minutes after the questions")
    parser.add_argument("--gap", type=float, default=8, help="mean seconds between arrivals")
    parser.add_argument("--default-intervals", action="store_true", help="of Slurm's schedulers")
    args = parser.parse_args()
    if args.gap <= 1:
        parser.error("--gap must be above 1")
    try:
        records = read_records(args.score) if args.score else measure(args)
        if not args.record:
            report(records)
    except (SwhenError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
