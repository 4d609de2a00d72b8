from support import job
from swhen.runtime.last_two import predict_each


def test_the_rule_averages_the_two_latest_to_end_within_the_limit():
    jobs = [
        job(1, 1, 1, 501),
        job(2, 2, 2, 12),
        job(3, 12, 12, 112),  # The end in its own second is not yet known.
        job(4, 200),
        job(5, 600),
        job(6, 600, time_limit=60),
        job(7, 600, user="new", time_limit=None),
    ]
    assert predict_each(jobs) == [600, 600, 600, 55, 300, 60, 3600]
