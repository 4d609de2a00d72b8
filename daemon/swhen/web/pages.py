"""The pages. Each is whole without JavaScript, which only keeps it current and copies flags."""

import os
import shlex
import time
from bisect import bisect_right
from itertools import groupby

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from swhen.api.limits import MAX_BATCH
from swhen.jobs.errors import SwhenError
from swhen.jobs.job_ids import job_and_task
from swhen.jobs.units import DAY, HOUR, MINUTE
from swhen.jobs.users import user_name
from swhen.web import odds_chart, questions
from swhen.web.cluster import asking, status_of
from swhen.web.timeline import Timeline, chains

routes = Blueprint("pages", __name__)
routes.add_app_template_filter(shlex.join, "command_line")
routes.add_app_template_global(odds_chart.of, "odds_chart")
routes.add_app_template_global(questions.form_for)

_SHADES = MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY
"""The waits at which a cell of the map gets darker."""


@routes.app_context_processor
def _footer() -> dict[str, str]:
    return {"user": user_name(os.geteuid()), "shown_at": time.strftime("%H:%M:%S %Z")}


@routes.app_template_filter()
def shade(wait: float | None) -> str:
    return "none" if wait is None else str(bisect_right(_SHADES, wait))


@routes.get("/")
def jobs() -> str:
    offset = questions.whole_number("offset")
    with asking() as cluster:
        listed = cluster.jobs(offset=offset)
    return render_template(
        "jobs.html",
        listed=listed,
        chains=chains(listed.jobs),
        timeline=Timeline(listed.jobs, int(time.time())),
        offset=offset,
        earlier=max(0, offset - MAX_BATCH),
    )


@routes.get("/jobs/<name>")
def job(name: str) -> str:
    wanted = job_and_task(name)
    with asking() as cluster:
        return render_template("job.html", name=name, job=cluster.job(*wanted))


@routes.route("/plan", methods=["GET", "POST"])
def plan() -> ResponseReturnValue:
    """A mistake is shown beside the form, which keeps what was typed."""
    if not (form := request.values):
        return render_template("plan.html", form=form)
    try:
        arguments = questions.arguments_in_form(form)
        submission = questions.submission_of(arguments, questions.script_in_form(form))
        with asking() as cluster:
            forecast, advice = cluster.forecast(submission), cluster.advise(submission)
    except SwhenError as error:
        return render_template("plan.html", form=form, error=str(error)), status_of(error)
    return render_template(
        "plan.html", form=form, arguments=arguments, forecast=forecast, advice=advice
    )


@routes.get("/map")
def wait_map() -> str:
    with asking() as cluster:
        found = cluster.wait_map()
    return render_template(
        "map.html",
        partitions=[
            (name, list(rows)) for name, rows in groupby(found.rows, lambda r: r.partition)
        ],
        note=found.note,
    )


@routes.get("/record")
def record() -> str:
    days = questions.whole_number("days", 30)
    with asking() as cluster:
        return render_template("record.html", days=days, record=cluster.accuracy(days))
