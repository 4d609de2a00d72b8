"""`/api/v1`: the documents that the commands print with `--json`."""

from flask import Blueprint, Response, jsonify, request

from swhen.jobs.errors import SwhenError
from swhen.jobs.job_ids import job_and_task
from swhen.jobs.to_json import to_json
from swhen.web import openapi
from swhen.web.cluster import asking
from swhen.web.questions import submission_in_json, whole_number

routes = Blueprint("api", __name__, url_prefix="/api/v1")


@routes.get("/jobs")
def jobs() -> Response:
    if (running := request.args.get("with_running", "false")) not in ("true", "false"):
        raise SwhenError(f"with_running must be true or false, not {running!r}")
    offset = whole_number("offset")
    with asking() as cluster:
        return _document(cluster.jobs(with_running=running == "true", offset=offset))


@routes.get("/jobs/<name>")
def job(name: str) -> Response:
    wanted = job_and_task(name)
    with asking() as cluster:
        return _document(cluster.job(*wanted))


@routes.post("/forecast")
def forecast() -> Response:
    submission = submission_in_json(request.get_json(force=True, silent=True))
    with asking() as cluster:
        return _document(cluster.forecast(submission))


@routes.post("/advice")
def advice() -> Response:
    submission = submission_in_json(request.get_json(force=True, silent=True))
    with asking() as cluster:
        return _document(cluster.advise(submission))


@routes.get("/map")
def wait_map() -> Response:
    with asking() as cluster:
        return _document(cluster.wait_map())


@routes.get("/accuracy")
def accuracy() -> Response:
    days = whole_number("days", 30)
    with asking() as cluster:
        return _document(cluster.accuracy(days))


@routes.get("/openapi.json")
def description() -> Response:
    return jsonify(openapi.document(f"{request.script_root}{routes.url_prefix}"))


def _document(answer: object) -> Response:
    return jsonify(to_json(answer))
