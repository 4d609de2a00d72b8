"""The expressions of `--constraint`, such as `(a100|h100)&nvlink` or `[rack1|rack2]`."""

import re
from collections.abc import Set

_TOKEN = re.compile(r"[()\[\]&|,]|[^()\[\]&|,]+")
_COUNT = re.compile(r"\*\d+")


def features_in(constraint: str) -> list[str]:
    return [token for token in _TOKEN.findall(_COUNT.sub("", constraint)) if token not in "()[]&|,"]


def has_counts(constraint: str) -> bool:
    """Whether it asks for so many nodes of a feature, which `is_met` does not follow."""
    return bool(_COUNT.search(constraint))


def choices_in(constraint: str) -> list[str]:
    """With `[a|b]`, all of a job's nodes must meet the same choice: a constraint for each."""
    found = re.fullmatch(r"(.*)\[(.*)\](.*)", constraint)
    if not found or has_counts(constraint):
        return [constraint]
    choices = re.findall(r"(?:\([^()]*\)|[^|()])+", found[2])
    return [f"{found[1]}({choice}){found[3]}" for choice in choices]


def is_met(constraint: str, features: Set[str]) -> bool:
    """From left to right, as Slurm reads it. Where counts are given, any of those features does."""
    text = re.sub(r"\*\d+[&,]", "|", constraint) if "[" in constraint else constraint
    outer: list[tuple[bool, str]] = []
    value, operator = True, "&"
    for token in _TOKEN.findall(_COUNT.sub("", text)):
        if token in "([":
            outer.append((value, operator))
            value, operator = True, "&"
        elif token in "&|,":
            operator = token
        else:
            operand = token in features
            if token in ")]":
                operand, (value, operator) = value, outer.pop() if outer else (True, "&")
            value = (value or operand) if operator == "|" else (value and operand)
    return value
