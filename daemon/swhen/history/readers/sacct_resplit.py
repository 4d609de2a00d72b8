"""Finding the fields in a row of sacct's whose values hold the delimiter.

Names and comments can hold anything, and lists hold commas. The other fields have shapes, which
show where those end.
"""

import re
from collections.abc import Iterator, Sequence

_FREE_TEXT = {
    *("jobname", "submitline", "comment", "constraints", "workdir", "admincomment"),
    *("systemcomment", "extra", "wckey", "stdin", "stdout", "stderr", "container"),
}
_LISTS = {"jobid", "partition", "nodelist", "flags", "licenses", "reqgres", "allocgres", "reason"}
_SHAPES = {
    name: re.compile(shape, re.DOTALL)
    for names, shape in {
        "jobid jobidraw": r"\d+(?:[_+]\d+)?(?:\.[\w+]+)?|\d+_\[[^\]]*\]",
        "submit eligible start end": r"\d{3,}|.*\d:\d\d.*|Unknown|None|",
        "state": r"[A-Z_]+\+?(?: by \d+)?",
        "uid gid priority elapsedraw ncpus nnodes alloccpus allocnodes reqcpus reqnodes ntasks": (
            r"[\d.]*[KM]?"
        ),
        "elapsed timelimit timelimitraw suspended": r"[\d:.-]*|UNLIMITED|Partition_Limit|INVALID",
        "exitcode derivedexitcode": r"\d+:\d+|",
        "reqmem": r"[\d.]*[KMGTP]?[cn?]?",
        "reqgres": r"(?!.*\bcpu=).*",
        "reqtres alloctres": r"(?:.*=.*)?",
        "workdir": r"/.*|",
        "nodelist": r"None assigned|(?:[\w.,-]|\[[\d,-]+\])*",
        "user account qos group cluster": r"[^\s=]*",
        "partition": r"[\w.,-]*",
    }.items()
    for name in names.split()
}
_MAX_WORK = 2_000_000
"""Characters looked at for one row, which bounds the time that a hopeless one takes."""


def free_text(names: Sequence[str]) -> list[int]:
    return [at for at, name in enumerate(names) if name in _FREE_TEXT]


def has_shapes(names: Sequence[str], values: Sequence[str]) -> bool:
    return all(map(_has_shape, names, values))


def fits(names: Sequence[str], values: Sequence[str], delimiter: str) -> Iterator[list[str]]:
    """The ways to join neighbouring values so that each column has one, of its own shape."""
    work = 0
    stack: list[tuple[list[str], int]] = [([], 0)]
    while stack and work < _MAX_WORK:
        fit, at = stack.pop()
        if len(fit) == len(names):
            yield fit
            continue
        name, left = names[len(fit)], len(names) - len(fit) - 1
        most = len(values) - at - left
        options = []
        for count in _counts(name, values[at : at + most], delimiter):
            if left or count == most:
                text = delimiter.join(values[at : at + count])
                if (work := work + len(text) + 50) > _MAX_WORK:
                    return
                if _has_shape(name, text):
                    options.append(([*fit, text], at + count))
        stack += reversed(options)


def _counts(name: str, values: Sequence[str], delimiter: str) -> Sequence[int]:
    """How many of the values could be this column's."""
    if delimiter == "," and "tres" in name:
        # A list of resources ends where one comes again.
        seen: set[str] = set()
        for resource, is_item, _ in (value.partition("=") for value in values):
            if not is_item or resource in seen:
                break
            seen.add(resource)
        return [len(seen) or 1]
    is_elastic = name in _FREE_TEXT or (delimiter == "," and name in _LISTS)
    return range(1, len(values) + 1) if is_elastic else [1]


def _has_shape(name: str, text: str) -> bool:
    shape = _SHAPES.get(name)
    return shape is None or bool(shape.fullmatch(text.strip()))
