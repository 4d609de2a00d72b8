"""A plugin built for another Slurm never keeps slurmctld down."""

import re
import shutil
from contextlib import contextmanager

import pytest

from support import eventually, swhen
from swhen.jobs.errors import SwhenError
from swhen.slurm.compiler import PLUGIN_NAME, build_name, build_plugin
from swhen.slurm.installation import headers_version, installed_prefix


@pytest.fixture
def versions(slurm):
    """This Slurm's version, and that of another patch release."""
    current = headers_version(installed_prefix())
    return current, current._replace(micro=current.micro + 1)


@pytest.fixture
def foreign(versions, tmp_path):
    """A plugin folder as the other release would have left it."""
    headers = shutil.copytree(installed_prefix() / "include/slurm", tmp_path / "include/slurm")
    header = headers / "slurm_version.h"
    header.write_text(re.sub(r"(?<=NUMBER )0x\w+", hex(versions[1].number), header.read_text()))
    return build_plugin(tmp_path / "plugins", tmp_path).parent


@contextmanager
def with_plugins(slurm, folder):
    ours = slurm.folder / "plugins"
    aside = ours.rename(slurm.folder / "plugins.aside")
    shutil.copytree(folder, ours)
    try:
        yield ours
    finally:
        shutil.rmtree(ours)
        aside.rename(ours)
        slurm.restart_controller()


def complaints(slurm):
    return re.findall(r"error: job_submit/swhen: (idle.*)", slurm.log("slurmctld"))


def assert_takes_jobs(slurm):
    job = slurm.submit("--hold", script="true")
    slurm.run("scontrol", "update", f"jobid={job}", "timelimit=7")
    slurm.run("scontrol", "release", job)
    slurm.wait_for(job, "COMPLETED")


def test_without_the_guard_slurmctld_would_stay_down(slurm, versions, foreign):
    (foreign / build_name(versions[1])).replace(foreign / PLUGIN_NAME)
    with with_plugins(slurm, foreign), pytest.raises(SwhenError, match="job_submit"):
        slurm.restart_controller()


def test_after_an_upgrade_it_idles_through_a_restart_and_a_reconfigure_until_rebuilt(
    slurm, versions, foreign
):
    with with_plugins(slurm, foreign) as folder:
        slurm.restart_controller()
        assert_takes_jobs(slurm)
        assert slurm.note() == []
        assert f"for want of a build for Slurm {versions[0]} " in complaints(slurm)[-1]

        slurm.run("scontrol", "reconfigure")
        assert_takes_jobs(slurm)

        assert slurm.swhen("build-plugin", "--if-needed").stdout == f"{folder / PLUGIN_NAME}\n"
        assert {path.name for path in folder.iterdir()} == {PLUGIN_NAME, *map(build_name, versions)}
        slurm.restart_controller()
        eventually(slurm.note)


def test_a_guard_from_another_version_loads_the_build_for_this_one(slurm, versions, foreign):
    shutil.copy(slurm.folder / "plugins" / build_name(versions[0]), foreign)
    with with_plugins(slurm, foreign):
        slurm.restart_controller()
        eventually(slurm.note)


def test_a_misnamed_or_damaged_build_is_not_used(slurm, versions, foreign):
    with with_plugins(slurm, foreign) as folder:
        build = (folder / build_name(versions[1])).rename(folder / build_name(versions[0]))
        slurm.restart_controller()
        assert "the file was built for another version" in complaints(slurm)[-1]
        build.write_text("")
        slurm.restart_controller()
        assert "file too short" in complaints(slurm)[-1]
        assert_takes_jobs(slurm)


def test_if_needed_leaves_a_fitting_build_alone(foreign):
    before = {path: path.stat().st_ino for path in foreign.iterdir()}
    swhen("build-plugin", foreign, "--slurm-prefix", foreign.parent, "--if-needed")
    assert {path: path.stat().st_ino for path in foreign.iterdir()} == before


def test_it_warns_of_headers_that_are_not_slurmctld_s(versions, foreign):
    (foreign.parent / "sbin").symlink_to(installed_prefix() / "sbin")
    result = swhen("build-plugin", foreign, "--slurm-prefix", foreign.parent, "--if-needed")
    assert f"Slurm {versions[1]}'s, so slurmctld {versions[0]} will not use it" in result.stderr
