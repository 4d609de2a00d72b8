"""The plain types as dictionaries and lists, the form that JSON and protobuf both take."""

from dataclasses import is_dataclass
from enum import Enum
from typing import Any

from swhen.jobs.curve import HORIZONS, WaitCurve

_SCALARS = {str, int, float, bool, type(None)}


def to_json(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, WaitCurve):
        points = zip(HORIZONS, value.probabilities, strict=True)
        return [{"seconds": seconds, "probability": odds} for seconds, odds in points]
    if is_dataclass(value):
        return to_json(vars(value))
    if hasattr(value, "_asdict"):
        return to_json(value._asdict())
    if isinstance(value, dict):
        fields = {name: v if type(v) in _SCALARS else to_json(v) for name, v in value.items()}
        if isinstance(curve := value.get("wait"), WaitCurve):
            fields["wait_quantiles"] = list(curve.quantiles)
        return fields
    return [to_json(item) for item in value]
