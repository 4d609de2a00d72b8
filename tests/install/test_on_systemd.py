"""docs/install.md from top to bottom, under a real systemd. Each test goes on from the last."""

import json
import os
import re
import subprocess
import time

import pytest

from machine import SYSTEM_PYTHON, booted
from support import ROOT, eventually
from swhen.evaluation.synthetic import synthesize
from swhen.history.store import open_store
from swhen.sandbox.layout import sandbox_site

pytestmark = [
    pytest.mark.timeout(1800),
    pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to boot systemd"),
]

SETTINGS = """
slurm = { poll_seconds = 1, describe_seconds = 1 }
accounting = { history_days = 0, sync_minutes = 0.02 }
"""
FILES = {
    "etc/swhen.toml": SETTINGS,
    "etc/slurm/job_submit_swhen.conf": "DeadlineMs=1000\n",
    "etc/systemd/system/swhend.service.d/test.conf": "[Service]\nRestartSec=0.1\n",
}
TEST_ONLY = "runuser -u ada -- sbatch --test-only --chdir / --wrap true"
ONDEMAND_PATH = "/pun/sys/swhen/"

installs_again = pytest.mark.skipif(
    not os.environ.get("SWHEN_LONG_TESTS"), reason="installs once more: set SWHEN_LONG_TESTS"
)


@pytest.fixture(scope="module")
def machine(needs_real_slurm, tmp_path_factory):
    """Its Slurm hides jobs. It has a history to train on, and wheels, but no swhen yet."""
    folder = tmp_path_factory.mktemp("machine")
    for name, text in FILES.items():
        (folder / "files" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "files" / name).write_text(text)
    with open_store(folder / "files/var/lib/swhen/history.db", create=True) as store:
        store.set_site(site := sandbox_site(4))
        store.jobs.add(synthesize(site, 20, seed=1, end=int(time.time())))
    (folder / "wheelhouse").mkdir()
    make = ["make", "wheelhouse", f"PYTHON={SYSTEM_PYTHON}", f"WHEELHOUSE={folder}/wheelhouse"]
    with subprocess.Popen(make, cwd=ROOT) as wheels, booted(folder) as machine:
        assert wheels.wait() == 0
        yield machine


def doctor(machine):
    """The checks that are not ok."""
    checks = json.loads(machine.run("swhen doctor --json", check=False).stdout)["checks"]
    return {each["check"]: each for each in checks if each["verdict"] != "ok"}


def wait_for_odds(machine):
    eventually(lambda: machine.property("StatusText") == "giving odds", 300)


def wait_for_new_process(machine, old):
    eventually(lambda: machine.property("MainPID") not in ("0", old), 120)
    wait_for_odds(machine)


def has_note(machine):
    return "swhen: likely to start" in machine.run(TEST_ONLY, check=False).stderr


def test_it_installs_offline_and_starts_with_slurmctld_untouched(machine):
    controller = machine.property("InvocationID", "slurmctld")
    machine.follow("Install")
    machine.run("swhen status --json | grep version")
    assert machine.property("UnitFileState") == "enabled"
    assert machine.property("InvocationID", "slurmctld") == controller
    machine.run("test -s /usr/local/share/man/man1/swhen-doctor.1")


def test_doctor_names_the_missing_right_and_then_there_are_odds(machine):
    assert "PrivateData hides the queue" in doctor(machine)["rights"]["detail"]
    machine.follow("Rights")
    wait_for_odds(machine)
    eventually(lambda: doctor(machine) == {}, 120)
    assert "likely to start" in machine.follow("Check").stdout
    assert "%" in machine.run("cd /; runuser -u ada -- swhen forecast -t 5").stdout


def test_the_install_for_login_nodes_is_light_and_asks_the_daemon(machine):
    assert "would remove the swhend" in machine.run("make install-client", check=False).stderr
    machine.follow("Login nodes", PREFIX="/opt/client")
    assert int(machine.run("du -sk /opt/client").stdout.split()[0]) * 1024 < 60e6

    def as_ada(command, check=True):
        return machine.run(f"cd /; runuser -u ada -- /opt/client/{command}", check)

    listed = re.findall(r"^  (\w+)  ", as_ada("bin/swhen -h").stdout.partition("Commands")[2], re.M)
    assert {"jobs", "job", "forecast", "advise", "web", "run"} <= set(listed)
    for command in "jobs", "forecast -t 5", "advise -t 5", "map", "accuracy", "status", "dispatch":
        assert as_ada(f"bin/swhen {command}").stdout
    for command in "train", "export", "forecast --db x":
        assert "needs the full install" in as_ada(f"bin/swhen {command}", check=False).stderr

    page = machine.run(
        "cd /opt/client/share/swhen/ondemand; runuser -u ada -- bin/python -c '"
        "from passenger_wsgi import application as app;"
        f'print(app.test_client().get("/plan?time=5", "http://ood{ONDEMAND_PATH}").text)\''
    ).stdout
    assert "Likely to start" in page
    assert all(link.startswith(("#", ONDEMAND_PATH)) for link in re.findall('href="(.*?)"', page))
    machine.run("make uninstall PREFIX=/opt/client")
    assert machine.run("find /opt/client ! -type d").stdout == ""


def test_the_daemon_is_confined(machine):
    pid = machine.property("MainPID")
    status = dict(re.findall(r"(\w+):\s+(\S+)", machine.run(f"cat /proc/{pid}/status").stdout))
    assert status["Uid"] == machine.run("id -u swhen").stdout.strip() != "0"
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"]) == (0, "1")
    assert "Read-only" in machine.run(f"touch /proc/{pid}/root/etc/x", check=False).stderr
    assert machine.run("runuser -u ada -- ls /var/lib/swhen", check=False).returncode != 0
    for name in ("swhend", "swhend-undo"):
        unit = f"/usr/local/lib/systemd/system/{name}.service"
        machine.run(f"systemd-analyze verify --recursive-errors=no --man=no {unit}")
        machine.run(f"systemd-analyze security --offline=yes --threshold=20 {unit}")


def test_the_filter_gives_notes_with_no_restart(machine):
    controller = machine.property("InvocationID", "slurmctld")
    assert not has_note(machine)
    machine.follow("The filter")
    eventually(lambda: has_note(machine))
    assert machine.property("InvocationID", "slurmctld") == controller
    assert doctor(machine) == {}


def test_a_reload_takes_good_settings_and_refuses_bad_ones(machine):
    pid = machine.property("MainPID")
    machine.run("echo 'dispatch.mode = \"shadow\"' >>/etc/swhen.toml; systemctl reload swhend")
    eventually(lambda: "dispatch  shadow" in machine.run("swhen status", check=False).stdout)

    machine.run("echo 'colour = 1' >>/etc/swhen.toml")
    assert machine.run("systemctl reload swhend", check=False).returncode != 0
    assert "there is no setting colour" in machine.journal()
    machine.run("systemctl kill --kill-who=main --signal=HUP swhend")
    eventually(lambda: "keeping the old" in machine.journal("--unit swhend --priority warning"))
    assert "reloaded the settings" not in machine.journal("--unit swhend --priority warning")
    assert "dispatch  shadow" in machine.run("swhen status", check=False).stdout
    assert machine.property("MainPID") == pid


def test_a_start_with_bad_settings_fails_for_good(machine):
    assert machine.run("systemctl restart swhend", check=False).returncode != 0
    eventually(lambda: machine.property("ActiveState") == "failed")
    assert (machine.property("ExecMainStatus"), machine.property("NRestarts")) == ("78", "0")
    machine.run("sed -i '/colour/d; s/shadow/active/' /etc/swhen.toml; systemctl start swhend")
    wait_for_odds(machine)


def test_it_comes_back_after_a_kill(machine):
    pid = machine.property("MainPID")
    machine.run(f"kill -KILL {pid}; sbatch --output /dev/null --chdir / --wrap true")
    wait_for_new_process(machine, pid)
    assert machine.property("NRestarts") == "1"


def test_the_watchdog_ends_a_hung_daemon_and_spares_a_sound_one(machine):
    machine.run("""
        printf '[Service]\\nWatchdogSec=5\\n' >/etc/systemd/system/swhend.service.d/watchdog.conf
        systemctl daemon-reload
        systemctl restart swhend
    """)
    fed = machine.property("WatchdogTimestampMonotonic")
    eventually(lambda: machine.property("WatchdogTimestampMonotonic") != fed)
    pid = machine.property("MainPID")
    machine.run(f"""
        kill -STOP {pid}
        rm /etc/systemd/system/swhend.service.d/watchdog.conf
    """)
    eventually(lambda: "Watchdog timeout" in machine.journal())
    machine.run("systemctl daemon-reload")
    wait_for_new_process(machine, pid)
    assert "Fatal Python error: Aborted" in machine.journal()


def test_a_stop_is_clean(machine):
    run = machine.property("InvocationID")
    machine.run("systemctl stop swhend")
    assert (machine.property("ActiveState"), machine.property("Result")) == ("inactive", "success")
    log = machine.journal(f"_SYSTEMD_INVOCATION_ID={run}")
    assert "stopping on SIGTERM" in log
    assert "Traceback" not in log
    machine.run("! test -e /run/swhen")
    eventually(lambda: machine.property("SubState", "swhend-undo") == "dead")
    assert machine.run('grep -l "^Uid:\\s$(id -u swhen)\\s" /proc/*/status', False).stdout == ""
    assert "systemctl restart swhend" in doctor(machine)["socket"]["fix"]
    machine.run("systemctl start swhend")
    wait_for_odds(machine)


def test_undoing_outlasts_a_stop_and_gives_way_to_a_start(machine):
    job_id = machine.run("""
        systemctl stop swhend
        scontrol update partition=short state=drain
        job=$(sbatch --parsable --hold --time 5 --output /dev/null --chdir / --wrap true)
        scontrol update job=$job admincomment='swhen:chose=main swhen:of=main,short'
        systemctl restart swhend-undo
        echo $job
    """).stdout.strip()
    eventually(lambda: machine.property("SubState", "swhend-undo") == "auto-restart")
    machine.run("systemctl start swhend")
    assert machine.property("SubState", "swhend-undo") == "dead"

    machine.run("systemctl stop swhend")
    eventually(lambda: machine.property("SubState", "swhend-undo") == "auto-restart")
    machine.run("scontrol update partition=short state=up; systemctl restart swhend-undo")
    eventually(lambda: machine.run(f"squeue -h -j {job_id} -o %P").stdout == "main,short\n")
    machine.run(f"scancel {job_id}; systemctl start swhend")
    wait_for_odds(machine)


def test_the_plugin_takes_over_from_the_filter(machine):
    machine.follow("The plugin")
    eventually(lambda: has_note(machine))
    assert machine.run(TEST_ONLY).stderr.count("likely to start") == 1
    eventually(lambda: doctor(machine) == {})


def test_slurmctld_starts_without_a_fitting_build_whether_or_not_one_can_be_made(machine):
    machine.run("""
        rm $(swhen build-plugin --where)/swhen-*.so
        mv /usr/include/slurm /usr/include/slurm.aside
        systemctl restart slurmctld
        mv /usr/include/slurm.aside /usr/include/slurm
    """)
    machine.run("sbatch --output /dev/null --chdir / --wrap true")
    assert not has_note(machine)
    assert "swhen build-plugin" in doctor(machine)["plugin"]["fix"]

    machine.run("systemctl restart slurmctld")
    eventually(lambda: has_note(machine))
    eventually(lambda: doctor(machine) == {})
    machine.follow("Upgrading Slurm")


def test_a_failed_upgrade_leaves_the_old_version_running(machine):
    pid = machine.property("MainPID")
    assert "nothing was changed" in machine.run("make install ALSO=./nowhere", False).stderr
    assert machine.run("ls -d /usr/local/lib/swhen*").stdout == "/usr/local/lib/swhen\n"
    machine.run("swhen --version")
    assert machine.property("MainPID") == pid


@installs_again
def test_a_package_can_be_staged_for_another_prefix(machine):
    stage = "DESTDIR=/var/stage PREFIX=/srv/x"
    machine.run(f"make install install-plugin {stage}")
    assert machine.run("grep -rl /var/stage /var/stage", check=False).stdout == ""
    machine.run("""
        test ! -e /srv/x
        test -f /var/stage/usr/lib/*/slurm-wlm/job_submit_swhen.so
        grep -x ExecStart=/srv/x/bin/swhend /var/stage/etc/systemd/system/swhend.service
        mv /var/stage/srv/x /srv
        /srv/x/bin/swhen forecast -t 5
        mv /srv/x /var/stage/srv
    """)
    machine.run(f"make uninstall {stage}")
    assert machine.run("find /var/stage ! -type d").stdout == ""
    assert machine.property("ActiveState") == "active"


@installs_again
def test_an_upgrade_restarts_it_here_with_a_slurm_under_another_prefix(machine):
    pid = machine.property("MainPID")
    machine.run("""
        mkdir -p /opt/slurm/{bin,sbin,include,lib/slurm,etc}
        mv /usr/bin/{sacct,sacctmgr,scontrol,sinfo,sprio,squeue} /opt/slurm/bin
        mv /usr/include/slurm /opt/slurm/include
        plugins=$(dirname /usr/lib/*/slurm-wlm/auth_munge.so)
        ln -s $plugins/auth_munge.so /opt/slurm/lib/slurm
        ln -s /usr/sbin/slurmctld /opt/slurm/sbin
    """)
    machine.follow("Upgrading swhen", SLURM_PREFIX="/opt/slurm")
    wait_for_new_process(machine, pid)
    machine.run("test -f /opt/slurm/lib/slurm/job_submit_swhen.so")
    assert "--slurm-prefix /opt/slurm" in machine.property("ExecStartPre", "slurmctld")


def test_uninstalling_keeps_the_history_and_the_plugin_until_slurm_conf_lets_go(machine):
    assert "job_submit_swhen.so, which slurm.conf may name" in machine.follow("Uninstall").stdout
    assert machine.property("LoadState") == "not-found"
    machine.run("systemctl restart slurmctld; sbatch --output /dev/null --chdir / --wrap true")

    machine.run("sed -i /^JobSubmitPlugins/d /etc/slurm/slurm.conf")
    machine.follow("Uninstall")
    left = "find /usr/local /usr/lib/*/slurm-wlm /opt /etc/systemd/system/*.wants -name '*swhen*'"
    assert machine.run(left, check=False).stdout == ""
    machine.run("test -s /var/lib/swhen/history.db; test -s /etc/swhen.toml")
