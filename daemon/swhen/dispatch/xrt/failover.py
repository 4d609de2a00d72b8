"""The cards as the daemon uses them: the CPU engine keeps step, checks them, and can take over.

Each call is obeyed by the CPU first. So whenever a card fails, even halfway through a command, the
CPU's lists hold every job just once, and there is nothing to recover.
"""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from swhen.dispatch.calls import Advance, Answer, Call, Cancel, Dispatch, Load, Schedules, Submit
from swhen.dispatch.cpu import CpuEngine
from swhen.dispatch.engine import Assignment, Engine, Release, Slot
from swhen.dispatch.xrt import selftest
from swhen.dispatch.xrt.cards import CardError, Cards
from swhen.dispatch.xrt.engine import XrtEngine
from swhen.forest import FixedForest

_AnyAnswer = TypeVar("_AnyAnswer", bound=Answer)
_log = logging.getLogger(__name__)


class FpgaWithFailover:
    """Runs engines on the cards until a CardError, which is kept in `failure`; then on the CPU."""

    def __init__(self, open_cards: Callable[[], Cards]) -> None:
        self.failure = ""
        self._cards: Cards | None = None
        self._card: XrtEngine | None = None
        self._served: _CheckedEngine | None = None
        try:
            self._cards = open_cards()
            jobs = selftest.check(self._cards, rounds=2)
        except CardError as error:
            self._give_up(error)
        else:
            _log.info("dispatching on the FPGA, which placed %d trial jobs as the CPU does", jobs)

    def engine(self, machines: int, depth: int, alpha: int) -> Engine:
        """An `EngineType`. The cards serve the latest, and an earlier one goes on without them."""
        self._served, self._card = _CheckedEngine(CpuEngine(machines, depth, alpha), self), None
        if self._cards and not self.failure:
            try:
                self._card = XrtEngine(self._cards, machines, depth, alpha)
            except CardError as error:
                self._give_up(error)
        return self._served

    def close(self) -> None:
        cards, self._cards, self._card = self._cards, None, None
        if cards:
            cards.close()

    def confirm(self, engine: Engine, call: Call, answer: _AnyAnswer) -> _AnyAnswer:
        """Put to the cards a call that the CPU has answered."""
        if (card := self._card) and engine is self._served:
            try:
                selftest.confirm(card, [call], [answer])
            except CardError as error:
                self._give_up(error)
            else:
                if isinstance(call, Load):
                    _log.info("the FPGA has swapped in a model of %d trees", call.forest.n_trees)
        return answer

    def _give_up(self, error: CardError) -> None:
        self._card, self.failure = None, f"dispatching on the CPU instead of the FPGA: {error}"
        _log.error("%s", self.failure)
        if self._cards:
            self._cards.abandon()


class _CheckedEngine:
    def __init__(self, cpu: CpuEngine, failover: FpgaWithFailover) -> None:
        self._cpu, self._confirm = cpu, failover.confirm

    def load(self, forest: FixedForest, codes: Sequence[int]) -> None:
        self._cpu.load(forest, codes)
        self._confirm(self, Load(forest, codes), None)

    def dispatch(
        self, job: int, weight: int, features: NDArray[np.int32], scales: Sequence[int], mask: int
    ) -> Assignment:
        call = Dispatch(job, weight, features, scales, mask)
        return self._confirm(self, call, self._cpu.dispatch(*call))

    def submit(self, job: int, weight: int, times: Sequence[int], mask: int) -> Assignment:
        call = Submit(job, weight, times, mask)
        return self._confirm(self, call, self._cpu.submit(*call))

    def advance(self, ticks: int) -> list[Release]:
        return self._confirm(self, Advance(ticks), self._cpu.advance(ticks))

    def cancel(self, job: int) -> bool:
        return self._confirm(self, Cancel(job), self._cpu.cancel(job))

    def schedules(self) -> list[list[Slot]]:
        return self._confirm(self, Schedules(), self._cpu.schedules())
