import pytest
from hypothesis import given
from hypothesis import strategies as st

from swhen.jobs import units
from swhen.jobs.arrays import MAX_TASKS, parse_tasks


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 5400),
        ("30:00", 1800),
        ("2:00:01", 7201),
        ("2-12", 216_000),
        ("1-02:03", 93_780),
        ("1-02:03:04", 93_784),
        ("UNLIMITED", None),
        ("Partition_Limit", None),
    ],
)
def test_durations_read_as_in_sbatch(text, seconds):
    assert units.parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["2h", "1:2:3:4", "-5", "1.5", "1-"])
def test_other_durations_are_refused(text):
    with pytest.raises(ValueError, match=f"a time must be MIN, .* not '{text}'"):
        units.parse_duration(text)


@given(st.integers(0, 10**8))
def test_a_formatted_duration_reads_back(seconds):
    assert units.parse_duration(units.format_duration(seconds)) == seconds


def test_amounts_take_binary_suffixes():
    assert [units.parse_count(text) for text in ("7", "0.00K", "1.50K")] == [7, 0, 1536]
    assert [units.parse_megabytes(text) for text in ("500", "4G", "1K")] == [500, 4096, 1]


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        ("cpu=1,gres/gpu=2,gres/gpu:a100=2", {"a100": 2}),
        ("gres/gpu=3,gres/gpu:a100=2", {"": 1, "a100": 2}),
        ("gres/gpu:2080=2", {"2080": 2}),
        ("gres/gpu=1,gres/gpumem=40G,gres/gpuutil=99", {"": 1}),
        ("gres:gpu:4", {"": 4}),
        ("gres/gpu:a100:4", {"a100": 4}),
        ("gpu", {"": 1}),
        ("gpu:v100", {"v100": 1}),
        ("gpu:a100:2(S:0,1),gpu:t4:1(S:0),mps:100", {"a100": 2, "t4": 1}),
        ("gres:gpu:0", {}),
        ("(null)", {}),
    ],
)
def test_gpus_are_counted_once(text, gpus):
    assert units.parse_gpus(text) == gpus


def test_task_lists():
    assert parse_tasks("1-3,7-11:2%5") == [1, 2, 3, 7, 9, 11]
    assert parse_tasks("0,6,...") == [0, 6]
    assert len(parse_tasks("0-999999999999")) == MAX_TASKS
