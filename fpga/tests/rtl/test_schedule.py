from random import Random

import pytest
from fpga.sim.design import SCHEDULE, Design
from fpga.sim.exchanges import Exchange, Schedule, words

from swhen.dispatch.engine import MAX_TICKS, MAX_TIME, MAX_WEIGHT, ONE
from swhen.dispatch.xrt.messages import Message, Op, reset, submit

ALPHA = 40_501
DEEP = Design("schedule", 6, 40)


@pytest.mark.parametrize(
    "design", [SCHEDULE, DEEP, Design("schedule", 1, 1), Design("schedule", 17, 2)], ids=str
)
def test_replies_equal_the_reference_at_any_size_up_to_the_build(design, power_on):
    kernel, random = power_on(design), Random(0)
    kernel.converse(Schedule(design.machines, design.depth, ALPHA).at_random(random, 2000))
    for alpha in 0, 1, ONE - 1, ONE:
        size = random.randint(1, design.machines), random.randint(1, design.depth)
        kernel.converse(Schedule(*size, alpha).at_random(random, 500))


def test_the_largest_sums_fit(power_on):
    schedule = Schedule(2, 40, ONE)
    exchanges = [schedule.reset]
    for mask, time in (1, MAX_TIME), (2, 1):
        exchanges += [
            schedule.submit(mask * 100 + job, MAX_WEIGHT, [time] * 2, mask) for job in range(39)
        ]
        exchanges.append(schedule.submit(mask, MAX_WEIGHT, [MAX_TIME - 300] * 2, mask))
    exchanges += [schedule.advance(MAX_TIME - 1), schedule.listing(), schedule.advance(MAX_TICKS)]
    power_on(DEEP).converse(exchanges)


def test_a_reset_empties_full_lists(power_on):
    kernel, before, after = power_on(SCHEDULE), Schedule(6, 10, ALPHA), Schedule(6, 10, ALPHA)
    kernel.converse([before.reset, *(before.submit(job, 9, [50] * 6, 63) for job in range(61))])
    kernel.converse([after.reset, after.listing(), after.submit(0, 1, [60] * 6, 63)])


def test_it_tells_its_size(power_on):
    identity = Message(Op.IDENTIFY, 2, 1, words(6 | 10 << 16))
    power_on(SCHEDULE).converse([Exchange(Message(Op.IDENTIFY), [identity])])


@pytest.mark.parametrize("op", [Op.SUBMIT, Op.ADVANCE, Op.CANCEL, Op.LIST])
def test_a_reset_must_come_first(op, power_on):
    assert power_on(SCHEDULE).run(Message(op, 1, 7)).messages == [Message(Op.REFUSED, 4, 7)]


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (Message(Op.PREDICT, 1, 7, words(1, 2, 3)), 1),
        (Message(Op.RELEASE, 1, 7), 1),
        (Message(Op.IDENTIFY, 0, 7, words(0)), 2),
        (Message(Op.RESET, 0, 7), 2),
        (Message(Op.ADVANCE, 0, 70, words(0)), 2),
        (Message(Op.CANCEL, 0, 1, words(0)), 2),
        (submit(7, 1, [5] * 2, 3), 2),
        (submit(7, 1, [5] * 259, 3), 2),
        (reset(0, 1, ONE), 3),
        (reset(7, 1, ONE), 3),
        (reset(1, 0, ONE), 3),
        (reset(1, 11, ONE), 3),
        (reset(1, 1, ONE + 1), 3),
        (submit(7, 0, [5, 5, 5], 7), 3),
        (submit(7, 1, [5, 5, 0], 3), 3),
        (submit(1, 1, [0, 5, 5], 7), 3),
        (submit(1, 1, [5, 5, 5], 6), 5),
    ],
)
def test_a_refused_command_changes_nothing(command, reason, power_on):
    schedule = Schedule(3, 2, ALPHA)
    exchanges = [
        schedule.reset,
        schedule.submit(1, 9, [40] * 3, 7),
        Exchange(command, [Message(Op.REFUSED, reason, command.value)]),
        schedule.submit(2, 9, [30] * 3, 1),
        schedule.listing(),
        schedule.advance(99),
    ]
    power_on(SCHEDULE).converse(exchanges)
