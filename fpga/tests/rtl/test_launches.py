"""What both kernels do with buffers that are empty, too short or absent."""

import pytest
from fpga.sim.design import INFER, SCHEDULE
from fpga.sim.exchanges import words
from fpga.sim.verilated import COMMANDS_AT, Outcome, encode

from swhen.dispatch.xrt.messages import WORD, Message, Op

UNKNOWN = [Message(0x77, 0, value) for value in range(40)]
REFUSALS = [Message(Op.REFUSED, 1, value) for value in range(40)]


@pytest.fixture(params=[INFER, SCHEDULE], ids=str)
def kernel(request, power_on):
    return power_on(request.param)


def test_an_empty_launch_is_counted(kernel):
    for launches in 1, 2, 3:
        outcome = kernel.run()
        assert outcome == Outcome(b"", 0, launches, outcome.cycles, intact=True)


@pytest.mark.parametrize("length", [1, 2, 300, 65_535])
def test_a_command_that_is_cut_short_is_dropped(kernel, length):
    commands = encode([*UNKNOWN, Message(0x77, 0, 0, words(*[Op.IDENTIFY] * length))])[:-WORD]
    outcome = Outcome.of(commands, kernel.launch(commands, 100))
    assert (outcome.messages, outcome.faults, outcome.intact) == (REFUSALS, 1, True)
    assert kernel.run(*UNKNOWN)[:2] == (encode(REFUSALS), 0)


@pytest.mark.parametrize("room", [2, 3, 17, 18, 41, 42])
def test_replies_give_way_to_the_trailer(kernel, room):
    buffer = kernel.launch(encode(UNKNOWN), room)
    outcome = Outcome.of(encode(UNKNOWN), buffer)
    assert outcome.messages == REFUSALS[: room - 2]
    assert (outcome.faults, outcome.intact) == (2 if room < 42 else 0, True)
    assert buffer[-WORD:] == bytes(WORD)


def test_not_even_the_trailer_passes_the_end(kernel):
    assert kernel.launch(encode(UNKNOWN), 0) == bytes(WORD)
    assert kernel.launch(encode(UNKNOWN), 1) == bytes(Message(Op.END, 2, 2, words(0)))
    assert kernel.run(*UNKNOWN)[:2] == (encode(REFUSALS), 0)


def test_a_failed_read_is_reported(kernel):
    buffer = kernel.launch(encode(UNKNOWN), 100, commands_at=COMMANDS_AT + WORD)
    assert Outcome.of(encode(UNKNOWN), buffer).faults == 4
    assert kernel.run(*UNKNOWN).faults == 0
