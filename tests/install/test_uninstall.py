"""What `make uninstall` leaves in a staging folder. test_on_systemd.py has a live machine."""

import os
import subprocess

import pytest

from support import ROOT

LOADER, FILTER = "opt/slurm/lib/job_submit_swhen.so", "opt/x/share/swhen/cli_filter.lua"
BUILD, HISTORY = "opt/slurm/lib/swhen-22.05.8.so", "var/lib/swhen/history.db"


def make(*arguments):
    env = {name: value for name, value in os.environ.items() if name != "SLURM_CONF"}
    return subprocess.run(["make", *arguments], cwd=ROOT, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("slurm_files", "kept"),
    [
        ({"slurm.conf": "#JobSubmitPlugins=swhen\nJobSubmitPlugins=lua # swhen"}, []),
        ({"slurm.conf": "jobsubmitplugins = lua,job_submit/swhen"}, [LOADER, BUILD]),
        ({"slurm.conf": "JobSubmitPlugins=lua,\\\nswhen"}, [LOADER, BUILD]),
        ({"slurm.conf": "Include x%c.conf", "xa.conf": "JobSubmitPlugins=swhen"}, [LOADER, BUILD]),
        ({"slurm.conf": "Include /etc/slurm/a.conf", "a.conf": "KillWait=1"}, []),
        ({"slurm.conf": "Include gone.conf"}, [LOADER, BUILD, FILTER]),
        ({"slurm.conf": "Include slurm.conf"}, [LOADER, BUILD, FILTER]),
        ({"slurm.conf": "CliFilterPlugins=lua", "cli_filter.lua": "-- a copy"}, []),
        ({"slurm.conf": "CliFilterPlugins=lua", "cli_filter.lua": f"dofile '/{FILTER}'"}, [FILTER]),
    ],
)
def test_it_keeps_what_slurm_conf_may_name(tmp_path, slurm_files, kept):
    files = dict.fromkeys([LOADER, BUILD, FILTER, HISTORY, "opt/x/lib/swhen/pyvenv.cfg"], "")
    files["opt/x/share/swhen/installed-files"] = f"/{LOADER}\n/{FILTER}\n"
    for name, text in (files | {f"etc/slurm/{n}": t for n, t in slurm_files.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    assert make("uninstall", f"DESTDIR={tmp_path}", "PREFIX=/opt/x").returncode == 0
    left = {name for name in files if (tmp_path / name).exists() and "installed-files" not in name}
    assert left == {*kept, HISTORY}

    (tmp_path / "etc/slurm/slurm.conf").write_text("")
    make("uninstall", f"DESTDIR={tmp_path}", "PREFIX=/opt/x")
    assert [path for path in (tmp_path / "opt").rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("uninstall", "swhen is not installed in"),
        ("install-plugin", "run `make install` first"),
        ("install PREFIX=here", "PREFIX must be an absolute path"),
        ("install SLURM_PREFIX=/nowhere", "there is no /nowhere/bin/scontrol"),
        ("install WHEELHOUSE=/nowhere", "there is no wheel of swhen in /nowhere"),
        ("install PYTHON=false", "it takes Python 3.11 or later"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(tmp_path, arguments, complaint):
    result = make(*arguments.split(), f"DESTDIR={tmp_path}")
    assert result.returncode != 0
    assert complaint in result.stderr
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
