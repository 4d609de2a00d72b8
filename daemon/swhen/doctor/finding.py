"""What a check says."""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    """It cannot be checked from here, or until another fault is mended."""
    WARNING = "warning"
    FAILED = "failed"


class Finding(NamedTuple):
    verdict: Verdict
    detail: str
    fix: str = ""


def ok(detail: str) -> Finding:
    return Finding(Verdict.OK, detail)


def skipped(why: str) -> Finding:
    return Finding(Verdict.SKIPPED, why)


def warning(detail: str, fix: str) -> Finding:
    return Finding(Verdict.WARNING, detail, fix)


def failed(detail: str, fix: str) -> Finding:
    return Finding(Verdict.FAILED, detail, fix)
