"""Training the run-time model on a store's history, and getting it back."""

from swhen.history.store import Store
from swhen.jobs.errors import SwhenError
from swhen.runtime.group import HISTORY_SPAN
from swhen.runtime.model import RunTimeModel
from swhen.runtime.samples import RunTimeSamples

NAME = "run_time"
"""Of its row among the store's models."""
_MAX_JOBS = 1_000_000
"""Bounds the trainer's memory and time."""


def train(store: Store, now: int | None = None) -> str:
    """Retrain as of `now` or the history's end. Returns a sentence on the result."""
    from swhen.runtime.retraining import CORE_SPAN, retrain  # XGBoost, which `load` does without.

    ended = RunTimeSamples.of(store.jobs.recent(CORE_SPAN + HISTORY_SPAN, _MAX_JOBS, now)).by_end()
    if now is not None:
        ended = ended.ended(before=now)
    try:
        old = load(store)
    except SwhenError:
        old = None
    if old and now and old.until > now:
        old = None  # It was trained by a clock that ran ahead.
    model, sentence = retrain(old, ended)
    if model is not None and model is not old:
        store.models.save(NAME, now or int(ended.end[-1]) + 1, model.to_bytes())
    return sentence


def load(store: Store) -> RunTimeModel | None:
    data = store.models.load(NAME)
    try:
        return None if data is None else RunTimeModel.from_bytes(data)
    except ValueError as error:
        raise SwhenError(f"the run-time model needs training again: {error}") from error
