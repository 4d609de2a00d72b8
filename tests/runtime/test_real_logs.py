import numpy as np

from swhen.evaluation.backtest.run_time_backtest import predict_run_times
from swhen.history.formats import read_log
from swhen.jobs.units import DAY
from swhen.runtime.last_two import predict_each


def test_on_kth_the_trees_beat_the_limit_and_the_last_two_rule(real_log):
    jobs, _ = read_log(real_log("KTH"), None)
    first = len(jobs) // 2
    medians, bounds = predict_run_times(jobs, first, 60 * DAY, lambda _: None)
    truth, limits = np.array([(job.run_time, job.request.time_limit) for job in jobs[first:]]).T
    rivals = [np.abs(said - truth).mean() for said in (limits, predict_each(jobs)[first:])]
    assert np.abs(medians - truth).mean() < 0.82 * min(rivals)
    assert np.mean((truth > bounds) & (bounds < limits)) <= 0.05
