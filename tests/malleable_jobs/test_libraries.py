"""The libraries and both migration methods, on real MPI ranks but with no Slurm or daemon."""

import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from malleable_jobs.mpis import PROGRAMS, build
from support import BIN
from swhen.jobs.errors import SwhenError
from swhen.launcher import migration
from swhen.launcher.launchers import CommandLauncher
from swhen.launcher.migration import Relaunch, Spawn, StrandedError
from swhen.launcher.mpi_launch import MpiProgram
from swhen.launcher.supervisor import Report
from swhen.sandbox.confinement import MPI_ON_LOOPBACK, confine

TIMEOUT = 120
SANITIZED = ["-fsanitize=undefined", "-fno-sanitize-recover", "-DPIECE_BYTES=1000"]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Finds or builds the program in a language."""
    folder = tmp_path_factory.mktemp("programs")
    confined = [f"LD_PRELOAD={confine(folder)}", f"SWHEN_SHM={folder}/shm/", *MPI_ON_LOOPBACK]
    commands = {"python": [sys.executable, PROGRAMS / "arrays.py"]}

    def find(language):
        if language not in commands:
            flags = SANITIZED if language == "c" else []
            commands[language] = [build(PROGRAMS / f"arrays.{language}", folder / language, *flags)]
        mpiexec = "mpiexec.mpich" if language == "f90" else BIN / "mpiexec"
        launcher = CommandLauncher(f"env {' '.join(confined)} {mpiexec} -n {{ranks}}")
        return MpiProgram([PROGRAMS / "first-rank-elsewhere", *commands[language]], launcher)

    return find


@pytest.fixture
def started(programs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    running = []

    def start(language, by, size):
        program = programs(language)
        settings = program, TIMEOUT, tmp_path
        method = Spawn(*settings, print) if by == "spawn" else Relaunch(*settings)
        method.start(hosts(size))
        running.append(method)
        return method

    yield start
    for method in running:
        method.launch.end()


def hosts(size):
    return ["here"] * size


def resize(method, size):
    method.launch.tell("pause")
    method.move(hosts(size), method.launch.expect("paused", TIMEOUT))


def measure(method, iterations=1):
    while True:
        method.launch.tell("measure")
        if (
            report := Report.parse(method.launch.expect("report", TIMEOUT))
        ).iterations >= iterations:
            return report


def result(method):
    Path("stop").touch()
    assert method.launch.wait() == 0
    assert not list(Path().glob("swhen-checkpoint-*"))
    return int(Path("result").read_text())


@pytest.mark.parametrize("by", ["spawn", "relaunch"])
@pytest.mark.parametrize("language", ["python", "c"])
def test_the_state_survives_each_resize_and_each_failed_one(started, language, by):
    method = started(language, by, 1)
    for fault, cause in {
        "start": "the program ended with status",
        "size": "array 0 must have 24024 bytes in all, not 24048",
        "refuse": "the program's own hand-over returned 5",
    }.items():
        Path("fault").write_text(fault)
        with pytest.raises(SwhenError, match=cause):
            resize(method, 3)
        assert len(method.launch.hosts) == 1
    Path("fault").unlink()
    resize(method, 3)
    resize(method, 2)
    assert result(method) == (132 if by == "spawn" else 11132)


def test_fortran_is_measured_and_is_relaunched_under_an_mpi_without_ports(started, capsys):
    method = started("f90", "spawn", 3)
    resize(method, 2)
    assert capsys.readouterr().out.endswith("not in memory: this MPI opens no port\n")
    assert measure(method, 5).efficiency < 0.75
    assert result(method) == 2


@pytest.mark.parametrize("language", ["python", "c"])
def test_efficiency_is_measured_or_taken_from_the_caller(started, language):
    method = started(language, "spawn", 2)
    report = measure(method, 5)
    assert report.iterations * 0.1 <= report.most_useful <= report.seconds
    assert 0.5 <= report.mean_useful / report.most_useful < 0.75, "one of two ranks works"
    assert report.efficiency == report.mean_useful / report.seconds
    assert report.iterations_left < 0
    Path("fault").write_text("given")
    assert measure(method, report.iterations + 3).efficiency == 0.125


def test_a_shared_value_that_has_come_to_differ_is_not_moved(started):
    method = started("python", "spawn", 2)
    measure(method)
    Path("fault").write_text("drift")
    measure(method, measure(method).iterations + 2)
    with pytest.raises(SwhenError, match="array 2 must be the same on all ranks"):
        resize(method, 1)
    assert result(method) == 2


def test_a_program_that_starts_at_neither_size_can_be_resumed_later(started):
    method = started("c", "relaunch", 2)
    Path("fault").write_text("always")
    with pytest.raises(StrandedError, match="swhen run --resume /") as caught:
        resize(method, 1)
    Path("fault").unlink()
    checkpoint = Path(str(caught.value).rpartition(" ")[2].rstrip("`"))
    method.resume(hosts(1), checkpoint.rename("kept"))
    assert result(method) == 21


def test_a_crash_in_mid_hand_over_does_not_hang_the_job(started):
    method = started("python", "spawn", 1)
    Path("fault").write_text("crash")
    with pytest.raises(SwhenError), mock.patch.object(migration, "_LAST_WORDS_SECONDS", 1):
        resize(method, 1)


def test_it_carries_on_if_the_checkpoint_folder_has_gone(programs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    method = Relaunch(programs("c"), TIMEOUT, tmp_path / "gone")
    method.start(hosts(1))
    with pytest.raises(SwhenError, match=f"cannot write a checkpoint in {tmp_path}/gone"):
        resize(method, 2)
    assert result(method) == 1


@pytest.mark.parametrize("language", ["python", "c"])
def test_new_ranks_that_cannot_reach_swhen_run_never_start_afresh(programs, tmp_path, language):
    (tmp_path / "stop").touch()
    command = ["env", f"SWHEN_RUN=elsewhere:{tmp_path}/socket"]
    program = programs(language)
    command += program.launcher.invocation(program.command, hosts(1), tmp_path).command
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode
    assert "`swhen run` is not reachable at elsewhere:" in ended.stderr
    assert not (tmp_path / "result").exists()


def on_two_ranks(programs, folder, *command):
    """Without `swhen run`."""
    mpiexec = programs("python").launcher.invocation(command, hosts(2), folder).command
    return subprocess.run(mpiexec, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT)


def test_state_that_a_resize_could_not_move_is_refused_at_the_start(programs, tmp_path):
    ended = on_two_ranks(programs, tmp_path, sys.executable, PROGRAMS / "bad_state.py")
    not_an_array = "be a NumPy array or a function, not of type"
    assert ended.stdout.splitlines() == [
        *(f"{not_an_array} {kind}" for kind in ("float", "float64", "list")),
        *["be writeable, and hold no Python objects"] * 2,
        "not be masked",
        "be in this host's memory",
        "take one argument, the Handover",
        f"{not_an_array} float",
        "all ranks must give the same items of state, but ranks 0 and 1 do not",
        "be the same on all ranks",
        "sync must be given as many arrays as begin",
        f"item 1 of the state must {not_an_array} float",
        "taken",
    ], ended.stderr


def test_c_ranks_that_keep_different_slots_are_refused_at_the_start(programs, tmp_path):
    (tmp_path / "fault").write_text("slot")
    (tmp_path / "stop").touch()
    ended = on_two_ranks(programs, tmp_path, programs("c").command[-1])
    assert ended.returncode
    assert "all 2 ranks must keep slot 9, if only with 0 bytes, not 1 of them" in ended.stderr
