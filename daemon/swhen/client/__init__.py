"""The Python client of the daemon. Imports none of the model stack."""

from swhen.client.connection import Client, NoDaemonError
from swhen.jobs.curve import HORIZONS, WaitCurve
from swhen.jobs.errors import SwhenError
from swhen.jobs.forecast import Forecast, RunTime, Status
from swhen.jobs.job import Request
from swhen.jobs.submission import Submission

__all__ = [
    "HORIZONS",
    "Client",
    "Forecast",
    "NoDaemonError",
    "Request",
    "RunTime",
    "Status",
    "Submission",
    "SwhenError",
    "WaitCurve",
]
