"""What a scorecard comes to, in plain words."""

from swhen.evaluation.backtest.scorecard import Scorecard
from swhen.evaluation.backtest.scores import Scores

_ENOUGH_JOBS, _ENOUGH_THAT_WAITED = 200, 50
_CLEAR_GAIN, _SOME_GAIN = 0.3, 0.1
"""By how much the Brier score is below the base rate's."""
_WORST_CALIBRATION, _LEAST_COVERAGE = 0.05, 0.85


def verdict(card: Scorecard) -> str:
    scores, model = card.overall, card.model
    if scores.jobs < _ENOUGH_JOBS:
        return (
            f"Too few jobs to judge by: {scores.jobs:,} were scored, and it takes {_ENOUGH_JOBS}."
        )
    if scores.waited < _ENOUGH_THAT_WAITED:
        waited = f"only {scores.waited} of {scores.jobs:,} waited a minute or more"
        return f"There is little to forecast in this log: {waited}."
    odds, base = scores.wait[model].brier or 0, scores.wait["base_rate"].brier or 0
    gain, start = 1 - odds / base if base else 0, scores.start_if_waited[model]
    return (
        f"{_judgement(scores, model, gain)} Its odds have {abs(gain):.0%}"
        f" {'less' if gain >= 0 else 'more'} error than the site's past averages would."
        f" {scores.p90_coverage[model]:.0%} of jobs started by the time given as 90% sure."
        f" Of those that had to wait, {start.within_factor_of_two:.0%} waited between half and"
        " twice the likely time."
    )


def _judgement(scores: Scores, model: str, gain: float) -> str:
    is_off = (scores.wait[model].calibration_error or 0) > _WORST_CALIBRATION
    if gain < _SOME_GAIN:
        return "On this log swhen tells users little that they could not guess."
    if is_off or (scores.p90_coverage[model] or 0) < _LEAST_COVERAGE:
        return "On this log swhen's odds help, but cannot be taken at their word."
    gains = "much" if gain >= _CLEAR_GAIN else "a little"
    return f"On this log swhen's odds can be trusted, and tell users {gains} more than a guess."
