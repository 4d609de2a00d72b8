"""What a check says."""

from enum import StrEnum
from typing import NamedTuple


class Severity(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    """It cannot be checked from here, or until another fault is mended."""
    WARNING = "warning"
    FAILED = "failed"


class CheckResult(NamedTuple):
    verdict: Severity
    detail: str
    fix: str = ""


def ok(detail: str) -> CheckResult:
    return CheckResult(Severity.OK, detail)


def skipped(why: str) -> CheckResult:
    return CheckResult(Severity.SKIPPED, why)


def warning(detail: str, fix: str) -> CheckResult:
    return CheckResult(Severity.WARNING, detail, fix)


def failed(detail: str, fix: str) -> CheckResult:
    return CheckResult(Severity.FAILED, detail, fix)
