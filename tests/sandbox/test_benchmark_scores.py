"""The scores of the live benchmarks, on runs that are small enough to work out by hand."""

import json
import subprocess
import sys

from support import ROOT


def score(benchmark, records, folder):
    path = folder / "run.jsonl"
    path.write_text("".join(json.dumps(each) + "\n" for each in records))
    command = [sys.executable, ROOT / f"benchmarks/{benchmark}.py", "--score", path]
    return [
        " ".join(line.split()) for line in subprocess.check_output(command, text=True).split("\n")
    ]


def job(name, starts, odds=None, start=None, bound=None, **more):
    """Asked about at the time 1000, and watched for 100 s."""
    answer = {"odds": [odds] * 15 if odds else [], "start": start, "bound": bound}
    question = {"question": "job", "job": name, "kind": "k", "asked": 1000, "squeue": None}
    outcome = {"job": name, "starts": starts, "watched_until": 1100}
    return [question | {"answers": {"swhen": answer}} | more, outcome]


def test_the_steady_queue(tmp_path):
    records = [
        *job("1", [1030], odds=0.8, start=1040, bound=1050, squeue=1090),
        *job("2", [1090], odds=0.4, start=1060, bound=1080, squeue=1100),
        *job("3", []),
        *job("4", [1020]),
        *job("5", [1010], odds=0.1, cancelled=1050),
        *job("6", [1000], odds=0.1),
    ]
    lines = score("steady_queue", records, tmp_path)
    assert "While pending: 5 jobs, of which squeue gave a start for 2" in lines
    # Only the first horizon has both outcomes: (0.2² + 0.4² + 0.5² + 0.5²) / 4.
    assert "swhen 0.1750 0.1750 2" in lines
    assert "base rate 0.2500 0.2500" in lines
    errors = "swhen: error of 2 starts: mean 20 s, median 20 s; squeue's: mean 35 s, median 35 s"
    assert errors in lines
    assert "swhen: the 90% bound held for 50.0% of 2 jobs; 3 had no bound" in lines


def test_the_frozen_queue(tmp_path):
    records = [
        *job("1", [1100], start=1135, bound=1140, squeue=1136),
        *job("2", [900, 1040], start=1010, bound=1020, squeue=1040),
        *job("3", []),
    ]
    lines = score("frozen_queue", records, tmp_path)
    assert "1 k 100 135 140 136*" in lines
    assert "swhen: 2 answered, 1 right (33%), 1 within the 90% bound" in lines
    assert "squeue: 2 answered, 1 right (33%)" in lines
