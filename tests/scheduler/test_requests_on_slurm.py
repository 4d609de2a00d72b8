"""swhen's reading of a request, beside what real Slurm allocates on idle nodes or refuses."""

import getpass
import os
import random
from collections import Counter
from pathlib import Path

import pytest

from real_slurm import real_slurm
from scheduler.random_jobs import (
    HARDWARE,
    QUICK,
    Outcome,
    difference,
    outcome_by_swhen,
    outcomes_on_slurm,
    random_options,
    random_site,
)
from swhen.jobs.errors import SwhenError
from swhen.jobs.sbatch import parse_submission
from swhen.jobs.totals import partitions_for, to_request
from swhen.slurm.site_description import read_site

SCRIPTS = Path(__file__).parents[1] / "samples" / "scripts"
SEED = int(os.environ.get("SWHEN_SEED", "1"))


def site_of(slurm):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
        return read_site(60)


def read(arguments, site):
    try:
        submission = parse_submission(arguments, {})
    except SwhenError as error:
        return Outcome(None), str(error)
    return outcome_by_swhen(submission._replace(user=getpass.getuser()), site)


def differences(slurm, rng, rounds):
    site, found = site_of(slurm), []
    for _ in range(rounds):
        jobs = [[*random_options(rng, at), "--wrap=sleep 60"] for at in range(len(HARDWARE))]
        for arguments, truth in zip(jobs, outcomes_on_slurm(slurm, jobs), strict=True):
            ours = read(arguments, site)
            found.append((difference(arguments, ours[0], truth[0], site), arguments, ours, truth))
    return found


def test_random_options_are_read_as_slurm_reads_them(needs_real_slurm):
    """Slurm has quirks that are not followed, such as giving tasks fewer CPUs than they ask for."""
    rng = random.Random(SEED)
    with real_slurm(site=random_site(rng), synthetic=False, slurm_settings=[QUICK]) as slurm:
        found = differences(slurm, rng, 20)
        with slurm.configured("SelectTypeParameters=CR_Core"):
            found += differences(slurm, rng, 8)
    kinds = Counter(kind for kind, *_ in found)
    report = "\n".join(str(each) for each in found if each[0])
    assert 0.3 < sum(bool(truth[0].tres) for *_, truth in found) / len(found) < 0.8
    assert kinds["refused"] + kinds["limit"] == 0, report
    assert kinds["promised"] <= 0.03 * len(found), report
    assert kinds[""] >= 0.93 * len(found), report


@pytest.fixture(scope="module")
def four_nodes(needs_real_slurm):
    with real_slurm(4, synthetic=False, slurm_settings=[QUICK]) as slurm:
        yield slurm


@pytest.mark.parametrize("script", sorted(SCRIPTS.glob("*.sh")), ids=lambda path: path.stem)
def test_a_script_is_read_as_slurm_reads_it(four_nodes, script):
    [(truth, words)] = outcomes_on_slurm(four_nodes, [[script]])
    assert (truth.tres is None) is script.name.startswith("never-"), words
    ours, reason = read([str(script)], site_of(four_nodes))
    assert ours == truth, reason


@pytest.mark.parametrize(
    ("script", "totals"),
    [
        ("tasks-imply-nodes", (2, 2, 4, 14000)),
        ("tasks-per-gpu-sets-gpus", (2, 1, 2, 2000)),
        ("mem-per-gpu", (1, 1, 1, 6144)),
        ("more-nodes-than-tasks", (2, 2, 0, 2000)),
        ("pbs", (8, 2, 0, 8000)),
        ("overcommit", (1, 1, 0, 1000)),
    ],
)
def test_a_scripts_totals(four_nodes, script, totals):
    site, submission = site_of(four_nodes), parse_submission([f"{SCRIPTS / script}.sh"], {})
    request = to_request(submission, partitions_for(submission, site)[0], site)
    assert (request.cpus, request.nodes, request.gpus, request.memory_mb) == totals
