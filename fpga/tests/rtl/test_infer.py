from random import Random

import pytest
from fpga.sim.design import INFER
from fpga.sim.exchanges import Exchange, Model, words

from swhen.dispatch.engine import MAX_SCALE
from swhen.dispatch.xrt.messages import Message, Op


@pytest.mark.parametrize(
    ("machines", "features", "splits"),
    [(6, 68, 8), (6, 128, 5), (5, 127, 31), (1, 0, 1), (1, 1, 0), (2, 3, 0), (3, 12, 63)],
)
def test_times_equal_the_specification(machines, features, splits, power_on):
    model = Model(Random(splits), machines, features, splits)
    power_on(INFER).converse([*model.trees(), model.swap(), *(model.predict() for _ in range(99))])


def test_jobs_get_the_old_model_up_to_the_swap(power_on):
    random = Random(0)
    old = Model(random, 6, 20, 6)
    exchanges = [*old.trees(), old.swap()]
    for shape in (4, 9, 3), (6, 31, 7):
        new = Model(random, *shape)
        for tree in new.trees():
            exchanges += [tree, old.predict()]
        exchanges += [old.predict(), old.predict(), new.swap(), new.predict(), new.predict()]
        old = new
    power_on(INFER).converse(exchanges)


@pytest.mark.parametrize("leaf", [-(2**31), 2**31 - 1])
@pytest.mark.parametrize("base", [-(2**39), 0, 2**38 + 2**33, 2**39 - 1])
def test_the_largest_sums_fit(leaf, base, power_on):
    model = Model(Random(0), 2, 1, 0)
    model.table["value"] = leaf
    exchanges = [*model.trees(), model.swap(base)]
    power_on(INFER).converse([*exchanges, *map(model.predict, [0, 1, 300, 1023, MAX_SCALE])])


def test_it_tells_its_size(power_on):
    identity = Message(Op.IDENTIFY, 1, 1, words(6 | 128 << 16 | 64 << 32 | 128 << 48))
    power_on(INFER).converse([Exchange(Message(Op.IDENTIFY), [identity])])


def test_a_swap_must_come_first(power_on):
    outcome = power_on(INFER).run(Message(Op.PREDICT, 1, 7, words(0)))
    assert outcome.messages == [Message(Op.REFUSED, 4, 7)]


def test_refused_commands_change_nothing(power_on):
    random = Random(0)
    serving, spare = Model(random, 2, 4, 3), Model(random, 2, 4, 3)
    exchanges = [*serving.trees(), serving.swap(), *spare.trees()]
    for command, reason in [
        (Message(Op.SUBMIT, 1, 7, words(1, 1)), 1),
        (Message(0), 1),
        (Message(Op.IDENTIFY, 0, 7, words(0)), 2),
        (Message(Op.TREE, 0, 4, words(*[1] * 63)), 2),
        (Message(Op.SWAP, 3, 4, words(0)), 2),
        (Message(Op.SWAP, 3, 4, words(*[0] * 8)), 2),
        (Message(Op.PREDICT, 1, 7, words(0, 0, 0)), 2),
        (Message(Op.TREE, 128, 4, words(*[1] * 64)), 3),
        (Message(Op.TREE, 0, 129, words(*[1] * 64)), 3),
        (Message(Op.SWAP, 64, 4, words(0, 0)), 3),
        (Message(Op.SWAP, 3, 129, words(0, 0)), 3),
        (Message(Op.SWAP, 3, 4, words(2**39, 0)), 3),
        (Message(Op.SWAP, 3, 4, words(-(2**39) - 1, 0)), 3),
        (Message(Op.PREDICT, 0, 7, words(0, 0, 0, 0)), 3),
    ]:
        refusal = Exchange(command, [Message(Op.REFUSED, reason, command.value)])
        exchanges += [serving.predict(), refusal, serving.predict()]
    power_on(INFER).converse([*exchanges, spare.swap(), spare.predict()])
