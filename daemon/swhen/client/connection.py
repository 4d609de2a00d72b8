"""Asking one daemon."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import grpc

from swhen import client
from swhen.api import forecast_pb2 as pb
from swhen.api import resize_pb2
from swhen.api.convert import from_message, to_exact_message
from swhen.api.forecast_pb2_grpc import ForecastsStub
from swhen.api.limits import DEFAULT_SOCKET
from swhen.api.resize_pb2_grpc import ResizesStub
from swhen.jobs.errors import SwhenError, UnavailableError
from swhen.jobs.forecast import Forecast
from swhen.jobs.resizing import ResizeOutcome, Size, SyncPoint, Verdict
from swhen.jobs.submission import Submission

_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.max_reconnect_backoff_ms", 2000)]
_Plain = TypeVar("_Plain")


class NoDaemonError(UnavailableError):
    """Nothing answered at the address in time."""


class RefusedError(SwhenError):
    """The daemon would not answer. `code` is the name of gRPC's status code."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class Tls(NamedTuple):
    """A broker's PEM files: who vouches for the daemon, and the broker's certificate and key."""

    ca: Path
    certificate: Path
    key: Path


class Update(NamedTuple):
    forecasts: list[Forecast]
    jobs: client.Outlooks | None


class Client:
    """`address` is a socket's path or `HOST:PORT`; by default $SWHEN_ADDRESS, or the usual socket.

    Over TCP the caller is identified by `tls` if that is given, and otherwise as by Slurm:
    through MUNGE or auth/slurm.
    """

    def __init__(self, address: str | None = None, timeout: float = 10, tls: Tls | None = None):
        address = address or os.environ.get("SWHEN_ADDRESS") or DEFAULT_SOCKET
        self.address = f"unix:{address}" if address.startswith(("/", ".")) else address
        self._timeout = timeout
        self._needs_credential = not tls and not self.address.startswith("unix:")
        if tls:
            ca, chain, key = map(_read_pem, tls, ("certificate", "certificate", "private key"))
            credentials = grpc.ssl_channel_credentials(ca, key, chain)
            self._channel = grpc.secure_channel(self.address, credentials, _OPTIONS)
            self._other_causes = ", or one side does not trust the other's certificate"
        else:
            self._channel = grpc.insecure_channel(self.address, _OPTIONS)
            self._other_causes = ", or that port needs TLS" if self._needs_credential else ""
        self._stub = ForecastsStub(self._channel)
        self._methods = vars(self._stub) | vars(ResizesStub(self._channel))

    def forecast(self, submission: Submission) -> Forecast:
        """The odds for a job, were it submitted now. Check the answer's `status`."""
        answer = self._call("Forecast", pb.ForecastRequest, {"submission": submission})
        return from_message(answer, Forecast)

    def forecasts(self, submissions: Sequence[Submission]) -> list[Forecast]:
        """The same for up to 100 jobs in one call, each as if it were the only one."""
        answer = self._call("ForecastBatch", pb.BatchRequest, _batch(submissions))
        return [from_message(each, Forecast) for each in answer.responses]

    def pending_jobs(self, user: str = "") -> client.Outlooks:
        return self.jobs(user, with_running=False)

    def jobs(self, user: str = "", with_running: bool = True, offset: int = 0) -> client.Outlooks:
        """The oldest 100 after the first `offset`. The answer's `omitted` counts the rest."""
        fields = {"user": user, "with_running": with_running, "offset": offset}
        return self._ask("ListJobs", pb.JobsRequest, fields, client.Outlooks)

    def job(self, job_id: int, task: int | None = None) -> client.Outlook:
        answer = self._call("ListJobs", pb.JobsRequest, {"job_id": job_id, "task": task})
        return from_message(answer.jobs[0], client.Outlook)

    def watch(
        self, submissions: Sequence[Submission] = (), jobs_of: str | None = None
    ) -> Iterator[Update]:
        """An update now and after each poll. `jobs_of` is a user, or empty for the caller."""
        fields = _batch(submissions) | {"jobs": None if jobs_of is None else {"user": jobs_of}}
        with self._translating_errors():
            request = to_exact_message(fields, pb.WatchRequest)
            stream = self._stub.Watch(request, metadata=self._identity())
            try:
                for update in stream:
                    has_jobs = update.HasField("jobs")
                    jobs = from_message(update.jobs, client.Outlooks) if has_jobs else None
                    yield Update([from_message(each, Forecast) for each in update.responses], jobs)
            finally:
                stream.cancel()

    def advise(self, submission: Submission) -> client.Advice:
        return self._ask("Advise", pb.Submission, submission, client.Advice)

    def wait_map(self, user: str = "") -> client.WaitMap:
        """The likely wait by size and time limit, for each partition and type of GPU."""
        return self._ask("GetWaitMap", pb.WaitMapRequest, {"user": user}, client.WaitMap)

    def select_queue(
        self,
        submissions: Sequence[Submission],
        deadline: float | None = None,
        probability: float | None = None,
    ) -> client.Selection:
        """By a deadline for the start, in seconds from now, by odds, or by both."""
        fields = {"submissions": submissions, "deadline": deadline, "probability": probability}
        return self._ask("SelectQueue", pb.SelectQueueRequest, fields, client.Selection)

    def select_plan(
        self, plans: Sequence[client.Plan], criteria: client.Criteria
    ) -> client.PlanRanking:
        fields = {"plans": plans, "criteria": criteria}
        return self._ask("SelectPlan", pb.SelectPlanRequest, fields, client.PlanRanking)

    def accuracy(self, days: float | None = None) -> client.Accuracy:
        return self._ask("GetAccuracy", pb.AccuracyRequest, {"days": days}, client.Accuracy)

    def dispatch(self) -> client.DispatchReport:
        """The virtual schedules, and the decision for each pending job."""
        return self._ask("GetDispatch", pb.DispatchRequest, {}, client.DispatchReport)

    def status(self) -> client.DaemonStatus:
        return self._ask("GetStatus", pb.StatusRequest, {}, client.DaemonStatus)

    def check(self, point: SyncPoint) -> Verdict:
        """For a malleable job at a synchronisation point: whether to expand, shrink or stay."""
        return from_message(self._call("Check", resize_pb2.SyncPoint, point), Verdict)

    def claim(self, job_id: int, expander_id: int) -> None:
        """Before merging an expander. Raises RefusedError unless it is what was granted."""
        self._call("Claim", resize_pb2.ClaimRequest, {"job_id": job_id, "expander_id": expander_id})

    def settle(self, outcome: ResizeOutcome) -> None:
        """After any verdict but STAY, whether it was carried out or not."""
        self._call("Settle", resize_pb2.Outcome, outcome)

    def sizes(self, job_id: int) -> list[Size]:
        """A job's sizes over time; none if it has never been resized."""
        answer = self._call("GetSizes", resize_pb2.SizesRequest, {"job_id": job_id})
        return [from_message(each, Size) for each in answer.sizes]

    def retrain(self) -> None:
        """Have the daemon start training now. For root and operators."""
        self._call("Retrain", pb.RetrainRequest, {})

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, method: str, request: type[Any], fields: object, kind: type[_Plain]) -> _Plain:
        return from_message(self._call(method, request, fields), kind)

    def _call(self, method: str, kind: Any, fields: object) -> Any:
        request = to_exact_message(fields, kind)
        with self._translating_errors():
            return self._methods[method](request, self._timeout, self._identity())

    def _identity(self) -> tuple[tuple[str, str], ...]:
        if not self._needs_credential:
            return ()
        from swhen.api import credentials

        return credentials.own_credentials()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.UNAVAILABLE:
                cause = f"swhend is not reachable at {self.address}"
                raise NoDaemonError(cause + self._other_causes) from error
            if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                cause = f"swhend at {self.address} gave no answer in {self._timeout:g} s"
                raise NoDaemonError(cause) from error
            raise RefusedError(error.code().name, error.details() or error.code().name) from error


def _read_pem(path: Path, kind: str) -> bytes:
    text = Path(path).read_bytes()
    if f"{kind.upper()}-----".encode() not in text:
        raise SwhenError(f"{path} must hold a {kind}, as PEM")
    return text


def _batch(submissions: Sequence[Submission]) -> dict[str, object]:
    return {"requests": [{"submission": submission} for submission in submissions]}
