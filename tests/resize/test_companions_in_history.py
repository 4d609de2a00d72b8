"""Companions are load, but never submissions, however they come into a history."""

import pytest

from support import job, swhen
from swhen.features.load import LoadFeatures
from swhen.features.snapshots import add_companions, rebuild_snapshots
from swhen.features.state import QueueState
from swhen.history.formats import read_log
from swhen.history.store import open_store
from swhen.jobs.resizing import main_job
from swhen.jobs.site import Site
from swhen.runtime.last_two import predict_each
from swhen.wait.boosted.inputs import EXTRACTORS

T = 1_700_000_000
HEADER = "JobID|User|Submit|Start|End|Timelimit|NNodes|NCPUS|State|JobName|AdminComment"
ROWS = [
    (1, "ada", 0, 0, 1000, 2, "solver", "swhen:malleable=2-8"),
    (2, "ada", 100, 101, 400, 4, "swhen-companion", "swhen:companion=1"),
    (3, "bob", 200, 200, 210, 1, "swhen-companion", ""),
    (4, "ada", 500, 500, 510, 1, "later", ""),
    (5, "ada", 600, 600, 610, 1, "swhen-companion", ""),
]


def log(folder, with_marks):
    lines = [HEADER]
    for job_id, user, *times, nodes, name, mark in ROWS:
        values = job_id, user, *(T + t for t in times), "20:00", nodes, nodes, "COMPLETED", name
        lines.append("|".join(map(str, [*values, mark])))
    path = folder / f"sacct-{with_marks}.txt"
    path.write_text("".join(f"{x if with_marks else x.rpartition('|')[0]}\n" for x in lines))
    return path


def family(jobs):
    return {job.job_id: [each.job_id for each in job.companions] for job in jobs}


def test_the_mark_decides_and_the_name_only_in_a_log_without_marks(tmp_path):
    assert family(read_log(log(tmp_path, True))[0]) == {1: [2], 3: [], 4: [], 5: []}
    assert family(read_log(log(tmp_path, False))[0]) == {1: [2, 5], 3: [], 4: []}


@pytest.mark.parametrize(
    "text", ["swhen:of=a,swhen:companion=7", "swhen:companion=7x", "swhen:companion=", ""]
)
def test_only_a_whole_word_is_a_mark(text):
    assert main_job(text) is None
    assert main_job(f"{text} swhen:companion=8 site:note") == 8


def test_a_companion_is_load_for_later_jobs_and_teaches_no_run_time(tmp_path):
    jobs, site = read_log(log(tmp_path, True))
    state = QueueState(site, [LoadFeatures])
    nodes = rebuild_snapshots(state, jobs)[:, state.names.index("sys_nodes_running")]
    assert nodes.tolist() == [0, 6, 2, 2]
    assert predict_each(jobs)[2] == 1200  # Its limit, since no job of ada's has ended.


def test_it_counts_against_fair_share_but_is_no_recent_start_or_run():
    main, other, later = job(1, T, T, T + 999), job(2, T, T + 90, T + 400), job(3, T + 500)
    companion = other._replace(companion_of=1, eligible=None)

    def features(*jobs):
        state = QueueState(Site(), EXTRACTORS)
        row = dict(zip(state.names, rebuild_snapshots(state, [*jobs, later])[-1], strict=True))
        return row["user_share"], row["own_run_time"], round(row["user_last_wait"])

    assert features(main) == (0, 600, 0)
    assert features(main, other) == (1, 310, 90)
    assert features(main._replace(companions=(companion,))) == (1, 600, 0)


def test_companions_are_kept_through_the_store_and_its_export(tmp_path):
    first, second, exported = tmp_path / "a.db", tmp_path / "b.db", tmp_path / "jobs.csv"
    swhen("import", log(tmp_path, True), "--db", first)
    exported.write_text(swhen("export", "--db", first).stdout)
    swhen("import", exported, "--db", second)
    for db in first, second:
        with open_store(db) as store:
            assert family(store.jobs.read()) == {1: [2], 3: [], 4: [], 5: []}
            state = QueueState(Site(), [LoadFeatures])
            add_companions(state, store.jobs.running_companions(T + 200))
            assert [each.nodes for each in state.running.values()] == [4]
            assert store.jobs.running_companions(T + 500) == []
