"""Between gRPC's messages and the plain types, whose fields have the same names."""

from collections.abc import Iterable
from typing import Any

from google.protobuf.message import Message

from swhen.api import forecast_pb2 as pb
from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.forecast import Forecast, RunTime, Status
from swhen.jobs.job import Request
from swhen.jobs.submission import Submission

DEFAULT_ADDRESS = "unix:/run/swhen/swhen.sock"


def submission_to_message(submission: Submission) -> pb.Submission:
    return pb.Submission(**submission._asdict())


def submission_from_message(message: pb.Submission) -> Submission:
    return Submission(**_fields_set(message))


def forecast_to_message(
    forecast: Forecast, within: Iterable[float] = (), certainties: Iterable[float] = ()
) -> pb.ForecastResponse:
    message = pb.ForecastResponse(
        status=pb.Status.Value(f"STATUS_{forecast.status.name}"),
        reason=forecast.reason,
        as_of=forecast.as_of,
        snapshot_age=forecast.snapshot_age,
        model=forecast.model,
        request=pb.Request(**forecast.request._asdict()) if forecast.request else None,
        run_time=pb.RunTime(**forecast.run_time._asdict()) if forecast.run_time else None,
    )
    if curve := forecast.wait:
        for seconds, probability in zip(HORIZONS, curve.probabilities, strict=True):
            message.wait.add(seconds=seconds, probability=probability)
        for wait in within:
            message.within.add(seconds=wait, probability=curve.probability_within(wait))
        for certainty in certainties:
            message.bounds.add(certainty=certainty, seconds=curve.wait_at(certainty))
    return message


def forecast_from_message(message: pb.ForecastResponse) -> Forecast:
    run_time = RunTime(message.run_time.median, message.run_time.upper_bound)
    return Forecast(
        status=Status[pb.Status.Name(message.status).removeprefix("STATUS_")],
        as_of=message.as_of,
        reason=message.reason,
        request=Request(**_fields_set(message.request)) if message.HasField("request") else None,
        wait=WaitCurve(tuple(odds.probability for odds in message.wait)) if message.wait else None,
        run_time=run_time if message.HasField("run_time") else None,
        model=message.model,
        snapshot_age=message.snapshot_age,
    )


def _fields_set(message: Message) -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields()}
