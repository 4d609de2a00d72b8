"""The API's OpenAPI document. Its schemas follow the plain types, as `to_json` does."""

from enum import Enum
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from swhen import __version__
from swhen.jobs.advice import Accuracy, Advice, Outlook, Outlooks
from swhen.jobs.curve import WaitCurve
from swhen.jobs.forecast import Forecast
from swhen.jobs.wait_map import WaitMap

_Json = dict[str, Any]
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}
_ABOUT = (
    "When Slurm jobs will start and finish, for the user who runs the server. Times are Unix "
    "seconds, and durations are seconds. proto/swhen/v1/forecast.proto explains each field."
)
_SUBMISSION = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "arguments": {"type": "array", "items": {"type": "string"}, "examples": [["-N2", "-t60"]]},
        "script": {"type": "string", "description": "The text of a batch script."},
    },
}
_COUNT = {"type": "integer", "minimum": 0, "maximum": 10**9 - 1}


def document(prefix: str) -> _Json:
    schemas: _Json = {"Error": _object({"error": {"type": "string"}})}

    def operation(summary: str, answer: type, *parameters: _Json, **more: _Json) -> _Json:
        responses = {
            "200": {"description": "The answer", **_content(_schema(answer, schemas))},
            "default": {"description": "Why there is none", **_content(_reference("Error"))},
        }
        return {"summary": summary, "parameters": list(parameters), "responses": responses} | more

    job = {"required": True, **_content(_SUBMISSION)}
    job_id = {"type": "string", "pattern": "^[0-9]{1,10}(_[0-9]{1,9}|[+][0-9]{1,4})?$"}
    gets = {
        "/jobs": operation(
            "Your pending jobs: the oldest 100 after the first `offset`",
            Outlooks,
            _parameter("with_running", {"type": "boolean", "default": False}),
            _parameter("offset", _COUNT | {"default": 0}),
        ),
        "/jobs/{id}": operation(
            "One job, array or task of an array", Outlook, _parameter("id", job_id, "path")
        ),
        "/map": operation("The likely wait by size, time limit, partition and GPU type", WaitMap),
        "/accuracy": operation(
            "How past forecasts turned out",
            Accuracy,
            _parameter("days", _COUNT | {"minimum": 1, "default": 30}),
        ),
    }
    posts = {
        "/forecast": operation("When a job would start and finish", Forecast, requestBody=job),
        "/advice": operation("Other ways to submit a job, best first", Advice, requestBody=job),
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "swhen", "version": __version__, "description": _ABOUT},
        "servers": [{"url": prefix}],
        "security": [{"token": []}, {}],
        "paths": {path: {"get": each} for path, each in gets.items()}
        | {path: {"post": each} for path, each in posts.items()},
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _schema(kind: Any, named: _Json) -> _Json:
    """Each record that it meets is added to `named`."""
    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    if get_origin(kind) is UnionType:
        return {"anyOf": [_schema(each, named) for each in get_args(kind)]}
    if get_origin(kind) is tuple:
        return _array(_schema(get_args(kind)[0], named))
    if issubclass(kind, Enum):
        return {"type": "string", "enum": list(kind.__members__)}
    if kind is WaitCurve:
        return _array(_object({"seconds": {"type": "integer"}, "probability": {"type": "number"}}))
    record = _object({name: _schema(hint, named) for name, hint in get_type_hints(kind).items()})
    if kind is Forecast:
        record["properties"]["wait_quantiles"] = _array({"type": "number"})
    named[kind.__name__] = record
    return _reference(kind.__name__)


def _object(properties: _Json) -> _Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: _Json) -> _Json:
    return {"type": "array", "items": items}


def _reference(name: str) -> _Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _content(schema: _Json) -> _Json:
    return {"content": {"application/json": {"schema": schema}}}


def _parameter(name: str, schema: _Json, place: str = "query") -> _Json:
    return {"name": name, "in": place, "required": place == "path", "schema": schema}
