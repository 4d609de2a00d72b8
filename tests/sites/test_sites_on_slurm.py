"""A site file means to a replay what it means to Slurm, and `swhen site` gives it back."""

import time
from dataclasses import replace
from pathlib import Path

import pytest

from real_slurm import Slurm
from swhen.sandbox.sandbox import open_sandbox
from swhen.sites.model import model_site
from swhen.sites.site_file import read_site_file
from swhen.slurm.limits import read_limits
from swhen.slurm.site_description import read_site
from test_manual import commands, run_all

RICH = Path(__file__).with_name("rich-site.toml")


@pytest.fixture(scope="module")
def rich(needs_real_slurm):
    with open_sandbox(site=RICH, synthetic=False) as sandbox, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", sandbox.environment["SLURM_CONF"])
        yield Slurm(sandbox)


def modelled(path, **changes):
    return model_site(read_site_file(path).model_copy(update=changes), "sandbox", int(time.time()))


def comparable(site):
    """Slurm adds flags of its own to a reservation, and lists it in an order of its own."""
    reservations = [
        replace(each, flags={*each.flags} - {"SPEC_NODES", "ALL_NODES"})
        for each in sorted(site.reservations, key=lambda each: each.name)
    ]
    return vars(replace(site, reservations=reservations))


def test_the_model_of_a_file_is_what_slurm_shows_of_it(rich):
    ours = modelled(RICH, version="{}.{:02}".format(*rich.version))
    assert comparable(ours.site) == comparable(read_site(30))
    assert vars(ours.limits) == vars(read_limits(30).without_usage())
    assert ours.unmodelled == ("SchedulerParameters=assoc_limit_stop", "MaxSubmitJobsPerUser")


def test_swhen_site_writes_the_same_site(rich, tmp_path):
    (written := tmp_path / "today.toml").write_text(rich.swhen("site").stdout)
    ours, original = modelled(written), modelled(RICH, version=read_site_file(written).version)
    assert comparable(ours.site) == comparable(original.site)
    assert vars(ours.limits) == vars(original.limits)
    assert (ours.fair_share, ours.unmodelled) == (original.fair_share, original.unmodelled)
    assert "# Out of service: 1 of its nodes." in written.read_text()
    # What the users inherit is said once.
    assert written.read_text().count("MaxJobs=50") == 1


def test_the_manuals_commands(rich, tmp_path):
    header = "JobID|User|Partition|Submit|Start|End|Timelimit|NCPUS"
    (tmp_path / "jobs.txt").write_text(
        f"{header}\n1|games|main|1700000000|1700000000|1700000060|5|2\n"
    )
    run_all(commands("docs/what-if.md"), tmp_path, rich.env)
