import pytest

from runtime.workloads import fed, steady
from support import job
from swhen.jobs.events import Change, Event, events_of
from swhen.jobs.job import State
from swhen.jobs.units import DAY
from swhen.runtime.features import NAMES, UNKNOWN, read
from swhen.runtime.log_scale import level
from swhen.runtime.user_history import UserHistory

ASKED = job(0, 0).request


def features(history, now, request=ASKED):
    return dict(zip(NAMES, read(history, request, now).features, strict=True))


def test_features_describe_the_ended_running_and_pending_jobs():
    jobs = [
        job(1, 10, 20, 120),
        job(2, 11, 20, 320, State.FAILED),
        job(3, 12, 400),
        job(4, 13, 800),
        job(5, 14),
    ]
    history = fed(UserHistory(), jobs)
    reading, seen = read(history, ASKED, 900), features(history, 900)

    # Those running have averaged 300 s, more than those that ended; two runs are thin evidence.
    nearest_mean = round(300 * (600 / 300) ** (1 / 4))
    assert reading.reference == round(0.3 * nearest_mean + 0.7 * 300)
    assert reading.last_two == 200
    base = level(reading.reference)
    assert {name[5:]: value for name, value in seen.items() if name.startswith("user.")} == {
        "last": level(300) - base,
        "before_last": level(100) - base,
        "lower_quartile": level(100) - base,
        "median": level(300) - base,
        "longest": level(300) - base,
        "mean": level(200) - base,
        "runs": 2,
        "median_percent_of_limit": 50,
        "failures": 0b1000,
        "since_ended": level(580),
        "running": level(2),
        "first_elapsed": level(500) - base,
        "mean_elapsed": level(300) - base,
        "pending": level(1),
        "since_queued": level(886),
        "earlier_runs": 2,
        "mean_percent_of_limit": (16 + 50) // 3,
        "percent_full": 0,
        "percent_brief": 0,
    }


def test_a_new_user_has_only_the_limit_to_go_on():
    reading = read(UserHistory(), ASKED, 0)
    assert (reading.reference, reading.last_two) == (0.3 * 600 + 0.7 * 300, None)
    assert features(UserHistory(), 0)["user.last"] == UNKNOWN
    assert read(UserHistory(), ASKED._replace(time_limit=None), 0) is None


@pytest.mark.parametrize("field", ["name", "work_dir"])
def test_numbered_names_and_directories_are_one_program(field):
    jobs = [
        job(1, 1, 1, 101, time_limit=None, **{field: "fit_07"}),
        job(2, 2, 2, 902, time_limit=None, **{field: "plot_07"}),
    ]
    request = ASKED._replace(time_limit=None, **{field: "fit_08"})
    assert read(fed(UserHistory(), jobs), request, 1000).reference == 100


def pooled(history, now, name, request=ASKED):
    """One of the percentiles, as a level."""
    seen = features(history, now, request)
    return seen[name] + seen["reference"]


def test_runs_are_scaled_to_the_limit_that_is_asked_for():
    history = fed(UserHistory(), [job(n, n, n, n + 150) for n in range(1, 9)])
    assert pooled(history, 200, "ended.p50", ASKED._replace(time_limit=6000)) == level(1500)
    assert pooled(history, 200, "ended.p50", ASKED._replace(time_limit=None)) == level(150)


def test_the_first_of_a_burst_to_end_do_not_speak_for_those_still_running():
    history = fed(UserHistory(), [job(n, 1, 1, 11 if n < 3 else None) for n in range(12)])
    assert pooled(history, 500, "ended.p50") == pooled(history, 500, "started.p10") == level(10)
    assert pooled(history, 500, "started.p50") == level(600)


def test_the_partition_changes_no_feature():
    history = fed(UserHistory(), [job(1, 1, 1, 101)])
    assert read(history, ASKED, 200) == read(history, ASKED._replace(partition="other"), 200)


@pytest.mark.parametrize("state", [State.PREEMPTED, State.NODE_FAIL])
def test_a_run_that_the_cluster_cut_short_is_not_remembered(state):
    history = fed(UserHistory(), [job(1, 1, 1, 101), job(2, 2, 200, 205, state)])
    assert read(history, ASKED, 300).last_two == 100


@pytest.mark.parametrize(("change", "start"), [(Change.QUEUED, None), (Change.STARTED, 20)])
def test_an_edited_job_counts_once_and_as_edited(change, start):
    edited = job(1, 10, start, time_limit=900)
    history = fed(UserHistory(), [job(1, 10, start)])
    history.apply(Event(50, change, 0, edited))
    direct = fed(UserHistory(), [edited])
    assert features(history, 60, edited.request) == features(direct, 60, edited.request)
    assert features(history, 60)["same_limit.pending"] == 0
    assert features(history, 60)["same_limit.running"] == 0


def test_a_held_job_is_no_longer_pending():
    history = fed(UserHistory(), [job(1, 10)])
    history.apply(Event(20, Change.SHELVED, 0, job(1, 10)._replace(eligible=None)))
    assert features(history, 30)["user.pending"] == 0


def test_an_end_counts_once_with_or_without_the_events_before_it():
    history, end = UserHistory(), events_of(job(1, 10, 20, 120))[-1]
    history.apply(end)
    history.apply(end)
    assert features(history, 200) == features(fed(UserHistory(), [end.job]), 200) | {
        name: features(history, 200)[name] for name in NAMES if name.endswith("since_queued")
    }
    assert features(history, 200)["user.runs"] == 1


def test_events_from_just_after_the_question_count_as_just_now():
    seen = features(fed(UserHistory(), [job(1, 10, 20, 120), job(2, 121, 122)]), now=118)
    assert seen["user.since_ended"] == seen["user.since_queued"] == 0


def test_warming_on_35_days_gives_the_features_of_the_whole_history():
    rare = [job(-n, steady(1)[0].submit + n * DAY, user="rare") for n in (1, 2, 20)]
    rare = [each._replace(start=each.submit, end=each.submit + 99) for each in rare]
    jobs = sorted([*steady(40), *rare], key=lambda each: each.submit)
    now = max(each.end for each in jobs)
    whole = fed(UserHistory(), jobs)
    warmed = fed(UserHistory(), [each for each in jobs if each.end >= now - 35 * DAY])
    for request in {each.request for each in jobs}:
        assert read(warmed, request, now) == read(whole, request, now)
    assert features(whole, now, rare[0].request)["user.runs"] == 1


def test_memory_stays_bounded_though_users_come_and_go_and_ends_are_missed():
    def size_after(days):
        jobs = [job(n, n * DAY, n * DAY + 1, user=f"user{n}") for n in range(days)]
        return len(fed(UserHistory(), jobs))

    assert size_after(2000) == size_after(500)
