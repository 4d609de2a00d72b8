"""What needs neither pyxrt nor the RTL. `make test-fpga` has the rest."""

import sys
from contextlib import closing

import pytest

from swhen.dispatch.calls import ask
from swhen.dispatch.cpu import CpuEngine
from swhen.dispatch.engine import MAX_TIME, Placement
from swhen.dispatch.reference import ReferenceEngine
from swhen.dispatch.trial import trial
from swhen.dispatch.xrt.cards import Cards
from swhen.dispatch.xrt.offload import Offload


def test_the_trial_fills_every_list_and_reaches_both_ends_of_time():
    engine, reference = CpuEngine(3, 8, 40501), ReferenceEngine(3, 8, 40501)
    times, longest = set(), 0
    for call in trial(3, 8, rounds=2, seed=0):
        answer = ask(engine, call)
        assert answer == ask(reference, call)
        times.update(answer.times if isinstance(answer, Placement) else ())
        longest = max(longest, min(map(len, engine.schedules())))
    assert (longest, min(times), max(times)) == (8, 1, MAX_TIME)
    assert len(times) > 100


@pytest.mark.parametrize(
    ("python", "trouble"),
    [
        ("/no/python", "cannot run /no/python: No such file or directory"),
        (sys.executable, "cannot import pyxrt: No module named 'pyxrt'"),
    ],
)
def test_without_pyxrt_the_cpu_dispatches(tmp_path, monkeypatch, python, trouble):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    (tmp_path / "xclbin").touch()
    with closing(Offload(lambda: Cards({"0": tmp_path / "xclbin"}, python, 1))) as offload:
        assert offload.engine(2, 1, 0).submit(1, 1, [9, 3], 0b11).machine == 1
        assert offload.trouble.endswith(trouble)
