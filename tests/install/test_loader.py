"""A plugin built for another Slurm never keeps slurmctld down."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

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


def names(folder):
    return {path.name for path in folder.iterdir()}


def complaints(slurm):
    return re.findall(r"error: job_submit/swhen: (idle.*)", slurm.log("slurmctld"))


def assert_takes_jobs(slurm):
    job = slurm.submit("--hold", script="true")
    slurm.run("scontrol", "update", f"jobid={job}", "timelimit=7")
    slurm.run("scontrol", "release", job)
    slurm.wait_for(job, "COMPLETED")


def test_without_the_loader_slurmctld_would_stay_down(slurm, versions, foreign):
    (foreign / build_name(versions[1])).replace(foreign / PLUGIN_NAME)
    with with_plugins(slurm, foreign), pytest.raises(SwhenError, match="job_submit"):
        slurm.restart_controller()


@pytest.fixture(params=["made up", "real"])
def older(request, slurm):
    """The real one comes from the Slurm that `make test-slurm-versions` tested before this one."""
    if request.param == "made up":
        return request.getfixturevalue("foreign")
    folder = os.environ.get("SWHEN_OLDER_PLUGINS")
    if not folder or not Path(folder, PLUGIN_NAME).exists():
        pytest.skip("needs a plugin from an older Slurm, as in make test-slurm-versions")
    return Path(folder)


def test_after_an_upgrade_it_idles_through_a_reconfigure_and_a_restart_until_rebuilt(
    slurm, versions, older
):
    with with_plugins(slurm, older) as folder:
        before = len(complaints(slurm))
        slurm.run("scontrol", "reconfigure")
        assert_takes_jobs(slurm)
        assert len(complaints(slurm)) == before + (versions[0] >= (23, 11))

        slurm.restart_controller()
        assert_takes_jobs(slurm)
        assert slurm.note() == []
        assert f"for want of a build for Slurm {versions[0]} " in complaints(slurm)[-1]

        assert slurm.swhen("build-plugin", "--if-needed").stdout == f"{folder / PLUGIN_NAME}\n"
        assert names(folder) == {*names(older), build_name(versions[0])}
        slurm.restart_controller()
        eventually(slurm.note)


def test_a_loader_from_another_version_loads_the_build_for_this_one(slurm, versions, older):
    with with_plugins(slurm, older) as folder:
        shutil.copy(slurm.folder / "plugins.aside" / build_name(versions[0]), folder)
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
