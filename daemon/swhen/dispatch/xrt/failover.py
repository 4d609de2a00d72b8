"""The cards as the daemon uses them: the CPU engine keeps step, checks them, and can take over.

Each call is obeyed by the CPU first. So whenever a card fails, even halfway through a command, the
CPU's lists hold every job just once, and there is nothing to recover.
"""

import logging
import threading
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
from swhen.dispatch.xrt.restore import restore
from swhen.forest import FixedForest
from swhen.jobs.units import HOUR

_AnyAnswer = TypeVar("_AnyAnswer", bound=Answer)
_log = logging.getLogger(__name__)


class FpgaWithFailover:
    """Runs engines on the cards until a CardError, which is kept in `failure`; then on the CPU,
    while a thread tries the cards again. One thread at a time may call it."""

    def __init__(self, open_cards: Callable[[], Cards], retry_seconds: float = 60) -> None:
        self.failure = ""
        self._open_cards, self._pause = open_cards, retry_seconds
        self._cards: Cards | None = None
        """The retrying thread's while there is a failure, and otherwise the caller's."""
        self._card: XrtEngine | None = None
        self._served: _CheckedEngine | None = None
        self._closing = threading.Event()
        self._retrying: threading.Thread | None = None
        try:
            self._open()
        except CardError as error:
            self._give_up(error)

    def engine(self, machines: int, depth: int, alpha: int) -> Engine:
        """An `EngineType`. The cards serve the latest, and an earlier one goes on without them."""
        self._served, self._card = _CheckedEngine((machines, depth, alpha), self), None
        self.confirm(self._served, Schedules(), self._served.cpu.schedules())
        return self._served

    def close(self) -> None:
        self._closing.set()
        if self._retrying:
            if self.failure and (cards := self._cards):
                cards.abandon()
            self._retrying.join()
        self._card = None
        self._close_cards()

    def confirm(self, engine: "_CheckedEngine", call: Call, answer: _AnyAnswer) -> _AnyAnswer:
        """Put to the cards a call that the CPU has answered. Cards that have not followed this
        engine so far are brought to its state instead."""
        if self.failure or not self._cards or engine is not self._served:
            return answer
        try:
            if self._card:
                selftest.confirm(self._card, [call], [answer])
            else:
                self._card = XrtEngine(self._cards, *engine.shape)
                restore(self._card, engine.model, engine.cpu.schedules())
        except CardError as error:
            self._give_up(error)
        else:
            if isinstance(call, Load):
                _log.info("the FPGA has swapped in a model of %d trees", call.forest.n_trees)
        return answer

    def _open(self) -> None:
        self._cards = self._open_cards()
        if served := self._served:
            XrtEngine(self._cards, *served.shape)  # Raises if they were built too small.
        jobs = selftest.check(self._cards, rounds=2)
        _log.info("dispatching on the FPGA, which placed %d trial jobs as the CPU does", jobs)

    def _close_cards(self) -> None:
        cards, self._cards = self._cards, None
        if cards:
            cards.close()

    def _give_up(self, error: CardError) -> None:
        self._card = None
        self._note(error)
        self._retrying = threading.Thread(target=self._retry, name="FPGA retry", daemon=True)
        self._retrying.start()

    def _note(self, error: CardError) -> None:
        if (failure := f"dispatching on the CPU instead of the FPGA: {error}") != self.failure:
            self.failure = failure
            _log.error("%s", failure)
        if self._cards:
            self._cards.abandon()

    def _retry(self) -> None:
        """The pause never shrinks again, since each failure of a card holds up a submission."""
        while not self._closing.wait(self._pause):
            self._pause = min(2 * self._pause, HOUR)
            self._close_cards()
            try:
                self._open()
            except CardError as error:
                if not self._closing.is_set():
                    self._note(error)
            else:
                self.failure = ""
                return


class _CheckedEngine:
    def __init__(self, shape: tuple[int, int, int], failover: FpgaWithFailover) -> None:
        self.shape, self.cpu, self._confirm = shape, CpuEngine(*shape), failover.confirm
        self.model: Load | None = None

    def load(self, forest: FixedForest, codes: Sequence[int]) -> None:
        self.cpu.load(forest, codes)
        self.model = Load(forest, codes)
        self._confirm(self, self.model, None)

    def dispatch(
        self, job: int, weight: int, features: NDArray[np.int32], scales: Sequence[int], mask: int
    ) -> Assignment:
        call = Dispatch(job, weight, features, scales, mask)
        return self._confirm(self, call, self.cpu.dispatch(*call))

    def submit(self, job: int, weight: int, times: Sequence[int], mask: int) -> Assignment:
        call = Submit(job, weight, times, mask)
        return self._confirm(self, call, self.cpu.submit(*call))

    def advance(self, ticks: int) -> list[Release]:
        return self._confirm(self, Advance(ticks), self.cpu.advance(ticks))

    def cancel(self, job: int) -> bool:
        return self._confirm(self, Cancel(job), self.cpu.cancel(job))

    def schedules(self) -> list[list[Slot]]:
        return self._confirm(self, Schedules(), self.cpu.schedules())
