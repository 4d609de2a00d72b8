"""The time of day and of the week."""

from swhen.features.extractor import FeatureExtractor, QueuedJob
from swhen.jobs.units import DAY, HOUR

_FIRST_MONDAY = 4 * DAY


class Clock(FeatureExtractor):
    """The hour in UTC, so that every process reads the same. A model learns the site's day."""

    names = ("hour_of_day", "hour_of_week")

    def read(self, entry: QueuedJob, now: int) -> tuple[float, float]:
        return now % DAY / HOUR, (now - _FIRST_MONDAY) % (7 * DAY) / HOUR
