"""The RTL, through pyxrt, gives the very answers of the Python reference and the C engine."""

from collections import Counter
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

from swhen.dispatch.calls import Advance, Cancel, Dispatch, Load, Schedules, Submit, ask
from swhen.dispatch.cpu import CpuEngine
from swhen.dispatch.engine import MAX_TIME, ONE, priority
from swhen.dispatch.reference import ReferenceEngine, cost
from swhen.dispatch.test_vectors import generate_calls
from swhen.dispatch.xrt.cards import CardError
from swhen.dispatch.xrt.engine import XrtEngine
from swhen.forest import FixedForest
from swhen.forest.model import Model

from . import stream
from .simulated import BY_DEPTH, MACHINES, open_cards

ALPHA = 40501


@pytest.fixture(scope="module")
def cards():
    with closing(open_cards()) as cards:
        yield cards


def batches(calls):
    """Mostly long, for speed. Half of the launches have one call, as the daemon's do."""
    start, random = 0, np.random.default_rng(0)
    while start < len(calls):
        size = random.choice([1, 1, 50, 200])
        yield calls[start : start + size]
        start += size


def what_happened(call, answer, lists_before):
    match call:
        case Dispatch():
            yield "jobs"
            yield from ["full lists"] * (answer.machine is None and call.mask > 0)
            yield from ["shortest times"] * (1 in answer.times)
            yield from ["longest times"] * (MAX_TIME in answer.times)
        case Submit(_, weight, times, _):
            costs = [cost(slots, weight, times[0]) for slots in lists_before]
            yield from ["ties for a machine"] * (costs.count(answer.cost) > 1)
        case Advance():
            yield from ["releases"] * len(answer)
        case Cancel():
            yield "cancellations" if answer else "cancellations too late"
        case Schedules():
            for slots in answer:
                ranks = [priority(slot.weight, slot.time) for slot in slots]
                yield from ("ties for a place" for a, b in pairwise(ranks) if a == b)
                yield from ("displaced heads" for slot in slots[1:] if slot.work)


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("depth", BY_DEPTH)
def test_all_three_agree_on_45000_jobs_with_a_swap_in_mid_stream(depth):
    shape, seen = (MACHINES, depth, ALPHA), Counter()
    reference, native = ReferenceEngine(*shape), CpuEngine(*shape)
    with closing(open_cards(BY_DEPTH[depth])) as cards:
        card = XrtEngine(cards, *shape)
        for batch in batches(stream.calls()):
            for call, answer in zip(batch, card.batch(batch), strict=True):
                before = reference.schedules() if isinstance(call, Submit) else None
                assert answer == ask(reference, call) == ask(native, call), call
                seen.update(what_happened(call, answer, before))
    print(stream.real_log() or "synthetic", seen)
    assert seen.pop("jobs") == 45_000
    assert len(seen) == 9
    assert min(seen.values()) > 200


def test_the_swap_in_that_stream_matters():
    old, new = (load.forest for load in stream.models())
    rows = np.array([call.features for call in stream.calls() if isinstance(call, Dispatch)])
    code = np.zeros(1, np.int32)
    assert old.n_trees == new.n_trees == 128
    assert np.mean(old.sweep(rows, code) != new.sweep(rows, code)) > 0.9


@pytest.mark.parametrize("shape", [(1, 1, 0), (3, 10, ONE), (6, 2, 1), (5, 7, ALPHA)])
def test_a_build_serves_a_smaller_site(cards, shape):
    card, reference = XrtEngine(cards, *shape), ReferenceEngine(*shape)
    for call in generate_calls(*shape[:2], rounds=2, seed=1):
        assert ask(card, call) == ask(reference, call)


def bare_forest(features):
    return FixedForest([Model(features + 1, np.float32(3), [])])


@pytest.mark.parametrize("features", [0, 1, 127, 128])
def test_a_model_may_have_no_trees_and_any_number_of_features(cards, features):
    card = XrtEngine(cards, 2, 1, ONE)
    card.load(bare_forest(features), [0, 1])
    assert card.dispatch(1, 1, np.ones(features, np.int32), [ONE, 2 * ONE], 3).times == (3, 6)


@pytest.mark.parametrize(
    "call",
    [
        Submit(1, 0, [1, 1], 1),
        Submit(1, 1, [1, MAX_TIME + 1], 1),
        Submit(1, 1, [1], 1),
        Submit(1, 1, [1, 1], 4),
        Submit(7, 1, [1, 1], 1),
        Dispatch(1, 1, np.zeros(2, np.int32), [1, 1], 1),
        Load(bare_forest(2), [0]),
        Cancel(2**32),
        Advance(-1),
    ],
)
def test_a_wrong_call_is_refused_as_by_the_reference_and_changes_nothing(cards, call):
    outcomes = []
    for engine in (XrtEngine(cards, 2, 2, ONE), ReferenceEngine(2, 2, ONE)):
        engine.submit(7, 1, [5, 5], 0b10)
        with pytest.raises(ValueError, match=r"must|already") as refusal:
            ask(engine, call)
        outcomes.append((str(refusal.value), engine.schedules()))
    assert outcomes[0] == outcomes[1]


def test_what_the_build_cannot_hold_is_refused(cards):
    with pytest.raises(CardError, match="built for 6 partitions, not 7"):
        XrtEngine(cards, 7, 10, ONE)
    with pytest.raises(CardError, match="built for a depth of 10, not 11"):
        XrtEngine(cards, 6, 11, ONE)
    with pytest.raises(CardError, match="at most 128 features, not 129"):
        XrtEngine(cards, 1, 1, ONE).load(bare_forest(129), [0])
