"""The Python client of the daemon, and the broker over several. Imports none of the model stack.

These names are swhen's public Python interface; docs/brokers.md describes them. Each is imported
when first used, since a command that asks one question should not pay for them all.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from swhen.client.broker import Broker, Brokered
    from swhen.client.connection import Client, NoDaemonError, RefusedError, Tls, Update
    from swhen.jobs.advice import Accuracy, Advice, Option, Outlook, Outlooks
    from swhen.jobs.brokering import Criteria, Placement, Plan, PlanRanking, Queue, Selection
    from swhen.jobs.curve import HORIZONS, WaitCurve
    from swhen.jobs.dispatching import DispatchReport
    from swhen.jobs.errors import SwhenError
    from swhen.jobs.forecast import Forecast, Range, RunTime, Status
    from swhen.jobs.job import Request
    from swhen.jobs.sbatch import parse_submission
    from swhen.jobs.status import DaemonStatus
    from swhen.jobs.submission import Submission
    from swhen.jobs.wait_map import WaitMap

__all__ = [
    "HORIZONS",
    "Accuracy",
    "Advice",
    "Broker",
    "Brokered",
    "Client",
    "Criteria",
    "DaemonStatus",
    "DispatchReport",
    "Forecast",
    "NoDaemonError",
    "Option",
    "Outlook",
    "Outlooks",
    "Placement",
    "Plan",
    "PlanRanking",
    "Queue",
    "Range",
    "RefusedError",
    "Request",
    "RunTime",
    "Selection",
    "Status",
    "Submission",
    "SwhenError",
    "Tls",
    "Update",
    "WaitCurve",
    "WaitMap",
    "parse_submission",
]
_HOMES = (
    *("jobs.errors", "jobs.curve", "jobs.job", "jobs.forecast", "jobs.submission", "jobs.sbatch"),
    *("client.connection", "jobs.advice", "jobs.brokering", "jobs.dispatching", "jobs.status"),
    *("jobs.wait_map", "client.broker"),
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home in _HOMES if name in __all__ else ():
            if name in (names := vars(importlib.import_module(f"swhen.{home}"))):
                return globals().setdefault(name, names[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
