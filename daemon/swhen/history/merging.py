"""How a new report of a job changes the stored one, as the SET clause of an upsert.

The report that has seen more of the job's life wins, and of two equals the later. A value that is
missing, cut short or only guessed never replaces a known one.
"""

from collections.abc import Iterable, Set

FROM_ACCOUNTING = frozenset({"submission"})
"""Guessed in every log, and by sacct: they know less of a job's options than a poll does."""

_IS_LEVEL = "excluded.progress = progress"
_IS_BEHIND = "excluded.progress < progress"
# A job that ran for no time looks like one that never ran, to a log without its nodes.
_IS_SAME_ENDING = f'{_IS_LEVEL} AND excluded."end" IS "end"'


def updates(details: Iterable[str], guessed: Set[str]) -> str:
    """`details` are the columns that tell what a job asked for and got."""
    values = {
        "job_id": _either("excluded.job_id = base_id", "job_id"),
        "progress": _either(_IS_BEHIND, "progress"),
        "end": _either(f'{_IS_BEHIND} OR ({_IS_LEVEL} AND excluded."end" IS NULL)', "end"),
        "eligible": _eligible("eligible" in guessed),
    }
    for name in ("state", "start"):
        is_kept = f"{_IS_BEHIND} OR ({_IS_SAME_ENDING})" if name in guessed else _IS_BEHIND
        values[name] = _either(is_kept, name)
    values |= {name: _detail(name, name in guessed) for name in details}
    if guessed >= FROM_ACCOUNTING:
        # Accounting may not count GPUs. It then has none, or those that the command line shows.
        knows_better = "gpus > 0 AND (excluded.gpus = 0 OR submission != '')"
        values["gpus"] = f"CASE WHEN {knows_better} THEN gpus ELSE {values['gpus']} END"
    return ", ".join(f'"{name}" = {value}' for name, value in values.items())


def _either(is_kept: str, name: str) -> str:
    return f'CASE WHEN {is_kept} THEN "{name}" ELSE excluded."{name}" END'


def _eligible(is_guessed: bool) -> str:
    """The guess is the submission, which serves only for a job that was held and has started."""
    if not is_guessed:
        return _either(_IS_BEHIND, "eligible")
    return f"""CASE
        WHEN excluded.start IS NULL OR {_IS_BEHIND} OR {_IS_LEVEL} THEN eligible
        ELSE coalesce(min(eligible, excluded.start), excluded.eligible)
    END"""


def _detail(name: str, is_guessed: bool) -> str:
    old, new = f'"{name}"', f'excluded."{name}"'
    start_of_new = f"substr({new}, 1, length({new}) - 1)"
    is_cut_short = f"{new} LIKE '%+' AND instr({old}, {start_of_new}) = 1"
    yields = "1" if is_guessed else f"{_IS_BEHIND} OR ({is_cut_short})"
    return f"""CASE
        WHEN {new} IS NULL OR {new} = '' OR ({old} != '' AND ({yields})) THEN {old} ELSE {new}
    END"""
