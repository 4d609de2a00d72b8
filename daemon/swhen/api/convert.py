"""Between gRPC's messages and the plain types, whose fields have the same names."""

from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from swhen.jobs.curve import WaitCurve
from swhen.jobs.errors import SwhenError
from swhen.jobs.to_json import to_json

_Message = TypeVar("_Message", bound=Message)
_Plain = TypeVar("_Plain")
_RANGES = {
    FieldDescriptor.CPPTYPE_INT32: (-(2**31), 2**31 - 1),
    FieldDescriptor.CPPTYPE_INT64: (-(2**63), 2**63 - 1),
    FieldDescriptor.CPPTYPE_UINT32: (0, 2**32 - 1),
    FieldDescriptor.CPPTYPE_UINT64: (0, 2**64 - 1),
}


def to_exact_message(value: object, kind: type[_Message]) -> _Message:
    """For a question. Raises SwhenError for a value that its field cannot hold."""
    try:
        return kind(**to_json(value))
    except (ValueError, TypeError) as error:
        raise SwhenError(f"the question cannot be sent: {error}") from error


def to_message(value: object, kind: type[_Message]) -> _Message:
    """`value` is one of the plain types, or a dictionary of them. A number that is too large for
    its field, as the memory of a job that asks for all it can name, is cut to fit."""
    fields = to_json(value)
    try:
        return kind(**fields)
    except ValueError:
        return kind(
            **{name: _cut(v, kind.DESCRIPTOR.fields_by_name[name]) for name, v in fields.items()}
        )


def _cut(value: Any, field: Any) -> Any:
    if isinstance(value, list):
        return [_cut(item, field) for item in value]
    if isinstance(value, dict):
        return {name: _cut(v, field.message_type.fields_by_name[name]) for name, v in value.items()}
    if value is not None and field.cpp_type in _RANGES:
        least, most = _RANGES[field.cpp_type]
        return max(least, min(value, most))
    return value


def from_message(message: Message, kind: type[_Plain]) -> _Plain:
    """A field that the type lacks, as one from a later version may be, is ignored."""
    hints, defaults = _layout(kind, type(message))  # type: ignore[arg-type]  # Types do hash.
    fields = defaults.copy()
    for field, value in message.ListFields():
        if field.name in hints:
            is_scalar = field.message_type is None and field.enum_type is None
            is_simple = is_scalar and not field.is_repeated
            fields[field.name] = value if is_simple else _convert(value, hints[field.name], field)
    if isinstance(curve := fields.get("wait"), WaitCurve):
        fields["wait"] = WaitCurve(
            curve.probabilities, tuple(getattr(message, "wait_quantiles", ()))
        )
    return kind(**fields)


def _convert(value: Any, hint: Any, field: Any) -> Any:
    if hint is WaitCurve:
        return WaitCurve(tuple(point.probability for point in value)) if value else None
    if get_origin(hint) is tuple:
        return tuple(_convert(item, get_args(hint)[0], field) for item in value)
    if field.enum_type and issubclass(hint, Enum):
        known = field.enum_type.values_by_number.get(value)
        return hint.__members__.get(known.name if known else "", hint["UNSPECIFIED"])
    return from_message(value, hint) if isinstance(value, Message) else value


@cache
def _layout(kind: type, message_kind: type[Message]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each field's type, and a value for each that the type insists on: protobuf leaves out a
    field that is zero or empty."""
    hints = {name: _without_none(hint) for name, hint in get_type_hints(kind).items()}
    empty, fields = message_kind(), message_kind.DESCRIPTOR.fields_by_name
    optional = getattr(kind, "_field_defaults", vars(kind))
    return hints, {
        name: _convert(getattr(empty, name), hint, fields[name])
        for name, hint in hints.items()
        if name not in optional
    }


def _without_none(hint: Any) -> Any:
    if get_origin(hint) is not UnionType:
        return hint
    return next(each for each in get_args(hint) if each is not NoneType)
