"""The Forecasts service: from gRPC's messages to the request handlers and back."""

# ruff: noqa: N802 - gRPC names the methods

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import grpc

from swhen.api import forecast_pb2 as pb
from swhen.api.convert import from_message, to_message
from swhen.api.credentials import CredentialError
from swhen.api.forecast_pb2_grpc import ForecastsServicer
from swhen.api.limits import MAX_POINTS
from swhen.jobs.advice import Outlooks
from swhen.jobs.brokering import Criteria, Plan
from swhen.jobs.errors import NotFoundError, SwhenError
from swhen.jobs.forecast import Forecast
from swhen.jobs.submission import Submission
from swhen.service.api.auth import Caller, NotAllowedError, RateLimitError
from swhen.service.api.handlers import RequestHandlers
from swhen.service.metrics import timing
from swhen.service.queue.cache import QueueUnavailableError
from swhen.slurm.command import SlurmError

Context = grpc.ServicerContext
Identify = Callable[[Context], Caller]

_CODES = {
    CredentialError: grpc.StatusCode.UNAUTHENTICATED,
    NotAllowedError: grpc.StatusCode.PERMISSION_DENIED,
    NotFoundError: grpc.StatusCode.NOT_FOUND,
    RateLimitError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    QueueUnavailableError: grpc.StatusCode.FAILED_PRECONDITION,
    SlurmError: grpc.StatusCode.FAILED_PRECONDITION,
}
_DEFAULT_DAYS = 30
_HEARTBEAT_SECONDS = 60
"""With no poll for this long a stream still gets an update, which says that the queue is stale."""

_log = logging.getLogger(__name__)


class ForecastsService(ForecastsServicer):
    def __init__(self, handlers: RequestHandlers, identify: Identify) -> None:
        self._handlers, self._identify = handlers, identify

    def Forecast(self, request: pb.ForecastRequest, context: Context) -> pb.ForecastResponse:
        with self._in_turn("Forecast", context) as caller:
            return _response(self._handlers.forecast(caller, _submission(request)), request)

    def ForecastBatch(self, request: pb.BatchRequest, context: Context) -> pb.BatchResponse:
        with self._in_turn("ForecastBatch", context) as caller:
            return pb.BatchResponse(responses=self._batch(caller, request.requests))

    def ListJobs(self, request: pb.JobsRequest, context: Context) -> pb.Outlooks:
        with self._in_turn("ListJobs", context) as caller:
            return to_message(self._jobs(caller, request), pb.Outlooks)

    def GetWaitMap(self, request: pb.WaitMapRequest, context: Context) -> pb.WaitMap:
        with self._in_turn("GetWaitMap", context) as caller:
            return to_message(self._handlers.wait_map(caller, request.user), pb.WaitMap)

    def Watch(self, request: pb.WatchRequest, context: Context) -> Iterator[pb.WatchResponse]:
        queue = self._handlers.queue
        with (
            calling(self._identify, context) as caller,
            self._handlers.rate_limiter.slow_call(caller),
        ):
            while context.is_active():
                polled = queue.listed
                with self._handlers.turns.taken(caller):
                    update = pb.WatchResponse(responses=self._batch(caller, request.requests))
                    if request.HasField("jobs"):
                        update.jobs.CopyFrom(
                            to_message(self._watched(caller, request.jobs), pb.Outlooks)
                        )
                yield update
                for _ in range(_HEARTBEAT_SECONDS):
                    if not context.is_active() or queue.wait_for_poll(polled, timeout=1):
                        break

    def Advise(self, request: pb.Submission, context: Context) -> pb.Advice:
        with self._in_turn("Advise", context) as caller:
            return to_message(
                self._handlers.advise(caller, from_message(request, Submission)), pb.Advice
            )

    def SelectQueue(self, request: pb.SelectQueueRequest, context: Context) -> pb.Selection:
        with self._in_turn("SelectQueue", context) as caller:
            selection = self._handlers.select_queue(
                caller,
                [from_message(each, Submission) for each in request.submissions],
                request.deadline if request.HasField("deadline") else None,
                request.probability if request.HasField("probability") else None,
            )
            return to_message(selection, pb.Selection)

    def SelectPlan(self, request: pb.SelectPlanRequest, context: Context) -> pb.PlanRanking:
        with self._in_turn("SelectPlan", context) as caller:
            plans = [from_message(plan, Plan) for plan in request.plans]
            ranking = self._handlers.select_plan(
                caller, plans, from_message(request.criteria, Criteria)
            )
            return to_message(ranking, pb.PlanRanking)

    def GetAccuracy(self, request: pb.AccuracyRequest, context: Context) -> pb.Accuracy:
        with self._in_turn("GetAccuracy", context) as caller:
            days = request.days if request.HasField("days") else _DEFAULT_DAYS
            return to_message(self._handlers.accuracy(caller, days), pb.Accuracy)

    def GetDispatch(self, request: pb.DispatchRequest, context: Context) -> pb.DispatchReport:
        with self._in_turn("GetDispatch", context) as caller:
            return to_message(self._handlers.dispatch(caller), pb.DispatchReport)

    def GetStatus(self, request: pb.StatusRequest, context: Context) -> pb.DaemonStatus:
        with timing("GetStatus"), calling(self._identify, context) as caller:
            return to_message(self._handlers.status(caller), pb.DaemonStatus)

    def Retrain(self, request: pb.RetrainRequest, context: Context) -> pb.RetrainResponse:
        with timing("Retrain"), calling(self._identify, context) as caller:
            self._handlers.retrain(caller)
            return pb.RetrainResponse()

    @contextmanager
    def _in_turn(self, method: str, context: Context) -> Iterator[Caller]:
        with (
            timing(method),
            calling(self._identify, context) as caller,
            self._handlers.turns.taken(caller),
        ):
            yield caller

    def _batch(
        self, caller: Caller, requests: Sequence[pb.ForecastRequest]
    ) -> list[pb.ForecastResponse]:
        in_steps = self._handlers.turns.in_steps
        forecasts = self._handlers.forecasts(caller, list(map(_submission, in_steps(requests))))
        return list(map(_response, in_steps(forecasts), requests))

    def _jobs(self, caller: Caller, request: pb.JobsRequest) -> Outlooks:
        if not request.HasField("job_id"):
            return self._handlers.jobs(caller, request.user, request.with_running, request.offset)
        task = request.task if request.HasField("task") else None
        return self._handlers.job(caller, request.job_id, task)

    def _watched(self, caller: Caller, request: pb.JobsRequest) -> Outlooks:
        """A stream outlasts a spell in which the queue is not known."""
        try:
            return self._jobs(caller, request)
        except QueueUnavailableError as error:
            return Outlooks(note=str(error), snapshot_age=error.forecast.snapshot_age)


@contextmanager
def calling(identify: Identify, context: Context) -> Iterator[Caller]:
    """Who calls. What goes wrong inside reaches them with a fitting code."""
    try:
        yield identify(context)
    except SwhenError as error:
        context.abort(_CODES.get(type(error), grpc.StatusCode.INVALID_ARGUMENT), str(error))
    except Exception:
        _log.exception("could not answer a call")
        context.abort(grpc.StatusCode.INTERNAL, "swhend failed on this question; its log says why")


def _submission(request: pb.ForecastRequest) -> Submission:
    if max(len(request.within_seconds), len(request.certainties)) > MAX_POINTS:
        raise SwhenError(
            f"within_seconds and certainties may each have at most {MAX_POINTS:,} values"
        )
    for seconds in request.within_seconds:
        if not 0 <= seconds < math.inf:
            raise SwhenError(f"a wait must be zero or more seconds, not {seconds}")
    for certainty in request.certainties:
        if not 0 < certainty <= 1:
            raise SwhenError(f"a certainty must be above 0 and at most 1, not {certainty}")
    return from_message(request.submission, Submission)


def _response(forecast: Forecast, request: pb.ForecastRequest) -> pb.ForecastResponse:
    curve = forecast.wait
    points = curve.points(request.within_seconds, request.certainties) if curve else {}
    return to_message(vars(forecast) | points, pb.ForecastResponse)
