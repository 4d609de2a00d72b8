"""The engine that runs on the kernels: calls become commands, and replies become answers."""

import struct
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from swhen.dispatch import engine as spec
from swhen.dispatch.calls import Advance, Answer, Call, Cancel, Dispatch, Load, Schedules, Submit
from swhen.dispatch.engine import Assignment, Release, Slot
from swhen.dispatch.xrt import messages
from swhen.dispatch.xrt.cards import CardError, Cards
from swhen.dispatch.xrt.messages import WORD, Message, Op
from swhen.forest import FixedForest

_LISTED_ALREADY = 5
_BEFORE_THE_REPLY: dict[int, Op] = {Op.ADVANCE: Op.RELEASE, Op.LIST: Op.SLOT}


class XrtEngine:
    """An `Engine` that believes its cards, and raises CardError if they fail.

    Making one empties the cards' lists, so only the latest may be used.
    """

    def __init__(self, cards: Cards, machines: int, depth: int, alpha: int) -> None:
        spec.check_shape(machines, depth, alpha)
        if machines > (most := most_machines(cards)):
            raise CardError(f"the kernels were built for {most} partitions, not {machines}")
        if depth > (most := most_depth(cards)):
            raise CardError(f"swhen_schedule was built for a depth of {most}, not {depth}")
        self._cards, self._machines, self._depth = cards, machines, depth
        self._features: int | None = None
        reset = messages.reset(machines, depth, alpha)
        _reply_to(reset, iter(cards.schedule.launch([reset], 1)))

    def load(self, forest: FixedForest, codes: Sequence[int]) -> None:
        self.batch([Load(forest, codes)])

    def dispatch(
        self, job: int, weight: int, features: NDArray[np.int32], scales: Sequence[int], mask: int
    ) -> Assignment:
        call = Dispatch(job, weight, features, scales, mask)
        self._check_job(call, self._features)
        return self._place([call])[0]

    def submit(self, job: int, weight: int, times: Sequence[int], mask: int) -> Assignment:
        return cast(Assignment, self.batch([Submit(job, weight, times, mask)])[0])

    def advance(self, ticks: int) -> list[Release]:
        return cast(list[Release], self.batch([Advance(ticks)])[0])

    def cancel(self, job: int) -> bool:
        return cast(bool, self.batch([Cancel(job)])[0])

    def schedules(self) -> list[list[Slot]]:
        return cast(list[list[Slot]], self.batch([Schedules()])[0])

    def batch(self, calls: Sequence[Call]) -> list[Answer]:
        """Answer calls in order, with at most one launch of each kernel.

        A number out of range raises ValueError before anything is sent. A job that is listed
        already raises it only after the other calls have been obeyed.
        """
        self._features = self._check(calls)
        if calls and all(isinstance(call, Dispatch) for call in calls):
            return [*self._place(cast(Sequence[Dispatch], calls))]
        predicted = self._infer(calls)
        commands = [_command(call, predicted) for call in calls]
        replies = self._schedule([command for command in commands if command])
        return [self._answer(command, replies) if command else None for command in commands]

    def _check(self, calls: Sequence[Call]) -> int | None:
        """Returns how many features the model will take after them."""
        machines, width = self._machines, self._features
        for call in calls:
            match call:
                case Load(forest, codes):
                    spec.check_count("codes", codes, machines)
                    width = forest.n_features - 1
                    if width > (most := self._cards.infer.limits[3]):
                        raise CardError(f"swhen_infer takes at most {most} features, not {width}")
                case Dispatch():
                    self._check_job(call, width)
                case Submit(job, weight, times, mask):
                    spec.check_count("times", times, machines)
                    for time in times:
                        spec.check_range("a time", time, 1, spec.MAX_TIME)
                    spec.check_job(job, weight, mask, machines)
                case Advance(ticks):
                    spec.check_range("ticks", ticks, 0, spec.MAX_TICKS)
                case Cancel(job):
                    spec.check_range("a job's id", job, 0, spec.MAX_JOB)
        return width

    def _check_job(self, call: Dispatch, width: int | None) -> None:
        job, weight, features, scales, mask = call
        if width is None:
            raise ValueError("a forest must be loaded before a job is dispatched")
        if features.shape != (width,):
            raise ValueError(f"features must number {width}, not {features.size}")
        spec.check_count("scales", scales, self._machines)
        for scale in min(scales), max(scales):
            spec.check_range("a scale", scale, 0, spec.MAX_SCALE)
        spec.check_job(job, weight, mask, self._machines)

    def _place(self, jobs: Sequence[Dispatch]) -> list[Assignment]:
        """With jobs alone, the one kernel's replies are just the other's commands."""
        cards, commands = self._cards, [messages.predict(*job) for job in jobs]
        words = len(jobs) * (1 + self._machines)
        both = cards.infer.launch_into(commands, words, cards.schedule, 2 * len(jobs))
        predicted, replies = map(iter, both)
        submits = [_reply_to(command, predicted) for command in commands]
        return [_assignment(submit, _reply_to(submit, replies)) for submit in submits]

    def _infer(self, calls: Sequence[Call]) -> Iterator[Message]:
        """Swaps models, and returns the scheduler's command for each job to be dispatched."""
        commands: list[Message] = []
        for call in calls:
            if isinstance(call, Load):
                commands += messages.load(*call)
            elif isinstance(call, Dispatch):
                commands.append(messages.predict(*call))
        room = sum(1 + self._machines * (command.op == Op.PREDICT) for command in commands)
        replies = iter(self._cards.infer.launch(commands, room) if commands else ())
        answered = [_reply_to(command, replies) for command in commands]
        return (reply for reply in answered if reply.op == Op.SUBMIT)

    def _schedule(self, commands: Sequence[Message]) -> Iterator[Message]:
        """A reply takes two words at most, and a job is released only once."""
        ops = [command.op for command in commands]
        sweeps = ops.count(Op.LIST) + (Op.ADVANCE in ops)
        room = 2 * (len(ops) + ops.count(Op.SUBMIT) + sweeps * self._machines * self._depth)
        return iter(self._cards.schedule.launch(commands, room) if commands else ())

    def _answer(self, command: Message, replies: Iterator[Message]) -> Answer:
        jobs: list[Message] = []
        reply = _reply_to(command, replies, jobs)
        if any(len(job.body) != WORD or job.small >= self._machines for job in jobs):
            raise CardError("swhen_schedule told of a job in a way that makes no sense")
        match command.op:
            case Op.SUBMIT:
                return _assignment(command, reply)
            case Op.ADVANCE:
                return [Release(job.words()[0], job.small, job.value) for job in jobs]
            case Op.CANCEL:
                return bool(reply.small)
        lists: list[list[Slot]] = [[] for _ in range(self._machines)]
        for job in jobs:
            (word,) = job.words()
            slot = Slot(job.value, word >> 32, word & spec.MAX_TIME, word >> 16 & spec.MAX_TIME)
            lists[job.small].append(slot)
        return lists


def most_machines(cards: Cards) -> int:
    return min(cards.infer.limits[0], cards.schedule.limits[0])


def most_depth(cards: Cards) -> int:
    return cards.schedule.limits[1]


def _assignment(submit: Message, reply: Message) -> Assignment:
    machine, cost = divmod(int.from_bytes(reply.body, "little"), 2**56)
    times = struct.unpack("<" + "H6x" * (len(submit.body) // WORD), submit.body)
    return Assignment(machine if reply.small else None, cost, times)


def _command(call: Call, predicted: Iterator[Message]) -> Message | None:
    """What a call asks of the scheduler."""
    match call:
        case Dispatch():
            return next(predicted)
        case Submit():
            return messages.submit(*call)
        case Advance(ticks):
            return Message(Op.ADVANCE, value=ticks)
        case Cancel(job):
            return Message(Op.CANCEL, value=job)
        case Schedules():
            return Message(Op.LIST)
    return None


def _reply_to(
    command: Message, replies: Iterator[Message], jobs: list[Message] | None = None
) -> Message:
    """Takes a command's own reply, and adds the jobs that come before it to `jobs`."""
    expected = Op.SUBMIT if command.op == Op.PREDICT else command.op
    for reply in replies:
        if jobs is not None and reply.op == _BEFORE_THE_REPLY.get(command.op):
            jobs.append(reply)
        elif (reply.op, reply.value) == (expected, command.value):
            return reply
        elif (reply.op, reply.small) == (Op.REFUSED, _LISTED_ALREADY):
            raise ValueError(f"job {command.value} is listed already")
        elif reply.op == Op.REFUSED:
            raise CardError(f"a kernel refused {Op(command.op).name}, for reason {reply.small}")
        else:
            break
    raise CardError(f"a kernel gave no reply to {Op(command.op).name} {command.value}")
