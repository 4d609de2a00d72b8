"""Recognising where a table begins: at its header, or at a row whose fields are known without."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from swhen.history.readers import sacct_resplit
from swhen.history.readers.columns import Columns, plain_name
from swhen.history.readers.delimited import SPACES, likely_delimiters, split_line

_XDMOD_TIMES = "submit,eligible,start,end,elapsed,exitcode"
_XDMOD_JOB = f"account,group,gid,user,uid,{_XDMOD_TIMES},state,nnodes,ncpus,reqcpus"
_XDMOD_ORDERS = [
    f"jobid,{fields},nodelist,jobname".split(",")
    for fields in (
        f"jobidraw,cluster,partition,qos,{_XDMOD_JOB},reqmem,reqtres,alloctres,timelimit",  # 10.0
        f"jobidraw,cluster,partition,{_XDMOD_JOB},reqmem,reqgres,reqtres,alloctres,timelimit",  # 9
        f"jobidraw,cluster,partition,{_XDMOD_JOB},reqmem,reqgres,reqtres,timelimit",  # 6.0
        f"jobidraw,cluster,partition,{_XDMOD_JOB},reqmem,reqtres,alloctres,timelimit",  # 9.5
        f"jobidraw,cluster,partition,{_XDMOD_JOB},reqmem,timelimit",
        f"cluster,partition,{_XDMOD_JOB},timelimit",
        f"cluster,partition,account,group,user,{_XDMOD_TIMES},nnodes,ncpus",
    )
]
"""What XDMoD has sites ask sacct for, from each release on. Of two that fit, the first counts."""

_VALUE = re.compile(r"\d\d:\d\d|^\W*\d+(?:\.\d+)?\W*$")
_MAX_COLUMNS = 2000


class Header(NamedTuple):
    """What a line shows of a table's delimiter and columns."""

    delimiter: str
    known: int
    """How many fields were recognised."""
    is_enough: bool
    names: list[str] | None = None
    """The fields, if the line is no header but the first row."""


def find(line: str, hinted: Sequence[str], following: Sequence[str] = ()) -> Header | None:
    """The `following` lines decide between orders of fields that both fit this one."""
    splits = {each: split_line(line, each) for each in likely_delimiters(line)}
    splits = {each: values for each, values in splits.items() if 1 < len(values) <= _MAX_COLUMNS}
    if hinted and "=" not in hinted[0]:
        return _as_first_row(splits, list(hinted))
    renames = {plain_name(theirs): ours for theirs, _, ours in (h.partition("=") for h in hinted)}
    best = None
    for delimiter, values in splits.items():
        if orders := [order for order in _XDMOD_ORDERS if _fits(order, values)]:
            rows = [values, *(split_line(each, delimiter) for each in following)]
            order = max(orders, key=lambda order: sum(_fits(order, row) for row in rows))
            return Header(delimiter, len(order), True, order)
        columns = Columns([renames.get(plain_name(name), name) for name in values])
        known = len(columns.position)
        is_likely = known >= (3 if delimiter == SPACES else 2)
        if is_likely and (best is None or known > best.known):
            best = Header(delimiter, known, not columns.lacking())
    return best


def _fits(order: list[str], values: list[str]) -> bool:
    return len(values) >= len(order) and sacct_resplit.has_shapes(order[:-1], values)


def _as_first_row(splits: dict[str, list[str]], names: list[str]) -> Header | None:
    """A header that is there after all has no number or time in it, and is passed over."""
    rows = {
        delimiter: abs(len(values) - len(names))
        for delimiter, values in splits.items()
        if len(values) >= (len(names) if delimiter == SPACES else min(4, len(names)))
        and any(map(_VALUE.search, values))
    }
    if not rows:
        return None
    delimiter = min(
        rows, key=lambda each: (each == SPACES, rows[each] > 0, each == ",", rows[each])
    )
    return Header(delimiter, len(names), True, names)
