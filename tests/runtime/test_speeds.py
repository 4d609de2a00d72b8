from support import job
from swhen.jobs.job import State
from swhen.runtime.speeds import PartitionSpeeds


def learnt(runs, **fields):
    speeds = PartitionSpeeds()
    for number, (partition, seconds) in enumerate(runs):
        speeds.learn(job(number, 1, 1, 1 + seconds, **fields), partition)
    return speeds


def test_a_few_odd_runs_do_not_hide_that_one_partition_is_slower():
    speeds = learnt([("new", 100), ("old", 300)] * 15 + [("new", 9000), ("old", 70)] * 3)
    assert (speeds.stretch("new", "old"), speeds.stretch("old", "new")) == (3, 1 / 3)
    assert speeds.stretch("new", "new") == speeds.stretch("new", "unseen") == 1


def test_few_runs_brief_ones_and_time_outs_tell_nothing():
    assert learnt([("new", 100), ("old", 300)] * 10).stretch("new", "old") == 1
    assert learnt([("new", 10), ("old", 30)] * 30).stretch("new", "old") == 1
    assert learnt([("new", 100), ("old", 300)] * 30, state=State.TIMEOUT).stretch("new", "old") == 1


def test_different_work_in_each_partition_is_no_difference_in_speed():
    speeds = PartitionSpeeds()
    for number in range(60):
        name, seconds = [("new", 100), ("old", 300)][number % 2]
        speeds.learn(job(number, 1, 1, 1 + seconds, name=name), name)
    assert speeds.stretch("new", "old") == 1
