"""Whatever becomes of the cards, the answers stay the CPU's, and no process is left behind."""

import signal
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest

from support import eventually, running
from swhen.dispatch.calls import Cancel, Dispatch, ask
from swhen.dispatch.cpu import CpuEngine
from swhen.dispatch.test_vectors import generate_calls
from swhen.dispatch.xrt.cards import Cards
from swhen.dispatch.xrt.failover import FpgaWithFailover
from swhen.dispatch.xrt.messages import Message, Op

from .simulated import BUILD, ONE_CARD, PYTHON, TWO_CARDS, open_cards

SHAPE = 4, 10, 40501
CALLS = list(generate_calls(*SHAPE[:2], rounds=2, seed=2))
GIVEN_UP = "dispatching on the CPU instead of the FPGA: "


def drivers():
    return running("driver.py", psutil.Process().children())


@contextmanager
def failover_for(open_cards, retry_seconds=3600):
    others = set(psutil.Process().children()) - set(drivers())
    with closing(FpgaWithFailover(open_cards, retry_seconds)) as failover:
        yield failover
    assert set(psutil.Process().children()) <= others


def play(failover, at=None, mishap=None):
    engine, cpu = failover.engine(*SHAPE), CpuEngine(*SHAPE)
    for index, call in enumerate(CALLS):
        if index == at:
            assert failover.failure == ""
            mishap()
        assert ask(engine, call) == ask(cpu, call)
    return failover.failure.removeprefix(GIVEN_UP)


def first(kind, after=60):
    return next(at for at, call in enumerate(CALLS) if at >= after and isinstance(call, kind))


@pytest.mark.parametrize("at", [0, first(Dispatch), first(Cancel)], ids=["swap", "job", "cancel"])
@pytest.mark.parametrize(
    ("word", "failure"),
    [
        ("hang", "took more than 0.3 s"),
        ("error", "ended in ERT_CMD_STATE_ERROR"),
        ("crash", "pyxrt's process died (Killed) during a launch"),
        ("reset", "has been reset or used by another"),
        ("flip", "were damaged on the way"),
    ],
)
def test_a_card_that_fails_in_mid_run_costs_no_job(fault, caplog, word, failure, at):
    cards = open_cards()

    def fail():
        fault.write_text(word)
        if word == "hang":
            cards.infer.timeout = cards.schedule.timeout = 0.3

    with failover_for(lambda: cards) as failover:
        assert failure in play(failover, at, fail)
    assert [record.message for record in caplog.records] == [failover.failure]


@pytest.mark.parametrize(
    ("word", "failure"),
    [("shuffle", "the card's answer to dispatch was wrong: Assignment("), ("stale", "swhen_infer")],
)
def test_a_wrong_answer_is_never_used(fault, word, failure):
    with failover_for(open_cards) as failover:
        assert failure in play(failover, first(Dispatch), lambda: fault.write_text(word))


def test_a_card_that_works_again_is_taken_back_with_the_jobs_that_came_meanwhile(fault):
    opened = []

    def counted():
        opened.append(open_cards())
        return opened[-1]

    with failover_for(counted, retry_seconds=0.1) as failover:
        engine, cpu = failover.engine(*SHAPE), CpuEngine(*SHAPE)
        for index, call in enumerate(CALLS):
            if index == 30:
                fault.write_text("shuffle")
            if index == 60:
                eventually(lambda: len(opened) > 2)
                assert "was wrong" in failover.failure
                assert any(cpu.schedules())
                fault.unlink()
                eventually(lambda: not failover.failure)
                cycles = opened[-1].schedule.cycles
            assert ask(engine, call) == ask(cpu, call)
        assert failover.failure == ""
        assert opened[-1].schedule.cycles > cycles + 100 * (len(CALLS) - 61) / 2
        assert len(drivers()) == 1


def test_a_job_that_the_card_has_lost_is_not_lost():
    cards = open_cards()
    with failover_for(lambda: cards) as failover:
        engine = failover.engine(*SHAPE)
        engine.submit(7, 1, [5] * 4, 1)
        cards.schedule.launch([Message(Op.CANCEL, value=7)], 1)
        assert [release.job for release in engine.advance(9)] == [7]
        assert "answer to advance was wrong: [], not [Release(" in failover.failure
        assert engine.advance(9) == []


def test_a_frozen_driver_is_killed():
    cards = open_cards()

    def freeze():
        cards.infer.timeout = cards.schedule.timeout = 0.3
        (driver,) = drivers()
        driver.send_signal(signal.SIGSTOP)

    with failover_for(lambda: cards) as failover:
        assert "took more than 0.3 s" in play(failover, 60, freeze)


def test_the_check_at_the_start_finds_a_card_that_computes_wrongly(fault):
    fault.write_text("shuffle")
    with failover_for(open_cards) as failover:
        assert "was wrong" in failover.failure
        play(failover)


@pytest.mark.parametrize(
    ("xclbins", "python", "failure"),
    [
        ({"2": ONE_CARD["0"]}, PYTHON, "cannot open card 2: "),
        ({"0": BUILD / "absent"}, PYTHON, "absent: No such file or directory"),
        ({"0": Path(__file__)}, PYTHON, "test_failures.py on card 0: "),
        ({"0": TWO_CARDS["0"]}, PYTHON, "the xclbins must hold swhen_schedule once, not 0 times"),
        (TWO_CARDS | ONE_CARD, PYTHON, "the xclbins must hold swhen_schedule once, not 2 times"),
        (ONE_CARD, "/bin/false", "pyxrt's process exited with 1 during programming"),
    ],
)
def test_a_card_that_cannot_be_used_leaves_the_work_to_the_cpu(xclbins, python, failure):
    with failover_for(lambda: Cards(xclbins, python, 60)) as failover:
        assert failure in play(failover)


def test_the_cards_serve_the_latest_site_and_give_way_to_one_that_is_too_large():
    with failover_for(open_cards) as failover:
        earlier = failover.engine(2, 2, 0)
        assert play(failover, 60, lambda: earlier.submit(1, 1, [1, 1], 1)) == ""
        assert failover.engine(7, 2, 0).submit(1, 1, [1] * 7, 64).machine == 6
        assert failover.failure == GIVEN_UP + "the kernels were built for 6 partitions, not 7"
