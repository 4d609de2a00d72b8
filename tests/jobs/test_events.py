from support import job
from swhen.jobs.events import timeline
from swhen.jobs.job import State


def story(*jobs):
    return [(event.time, event.change.name, event.job.job_id) for event in timeline(jobs)]


def test_within_a_second_jobs_queue_before_any_starts_or_ends():
    assert story(job(1, 10, 10, 20), job(2, 10, 20, 20), job(3, 20)) == [
        (10, "QUEUED", 1),
        (10, "QUEUED", 2),
        (10, "STARTED", 1),
        (20, "QUEUED", 3),
        (20, "STARTED", 2),
        (20, "ENDED", 1),
        (20, "ENDED", 2),
    ]


def test_a_job_queues_when_it_becomes_eligible():
    assert story(job(1, 10)._replace(eligible=50), job(2, 20)) == [
        (20, "QUEUED", 2),
        (50, "QUEUED", 1),
    ]


def test_a_job_cancelled_before_its_begin_time_never_queues():
    assert story(job(1, 10, end=30)._replace(eligible=50)) == [(10, "SHELVED", 1), (30, "ENDED", 1)]


def test_a_job_whose_end_went_unrecorded_does_not_run_for_ever():
    assert story(job(1, 10, 15, state=State.UNKNOWN))[-1] == (15, "ENDED", 1)


def test_before_hides_what_had_not_happened():
    whole = job(1, 10, 20, 30)
    assert [whole.before(moment) for moment in (20, 30, 31)] == [job(1, 10), job(1, 10, 20), whole]
