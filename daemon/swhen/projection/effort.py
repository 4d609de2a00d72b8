"""How many roll-outs a poll gets, and how exact each is, so that their cost stays bounded."""

import math

from swhen.jobs.slurm_conf import SlurmConf
from swhen.jobs.units import MINUTE
from swhen.sched.problem import Settings

_BUDGET = 2e9
"""For all the roll-outs of a poll. Costs are in steps, each of about a nanosecond."""
_FEWEST, _MOST = 6, 32
_LONG_QUEUE, _FEWEST_IF_LONG = 10_000, 4
"""Among so many jobs, chance in their run times mostly evens out."""
_FEWEST_PLANS = 40
_LOG_OF_THE_SPAN = 11
"""From a first backfill pass to a month ahead, time grows by about e to this power."""
_MOST_PASSES, _MOST_STARTS = 3000, 5000


def settings_for(
    config: SlurmConf, moment: int, nodes: int, running: int, entries: int, tasks: int
) -> tuple[Settings, int]:
    """And the number of roll-outs. A small queue is followed exactly.

    A large one gets fewer roll-outs and fewer plans in each backfill pass, and its passes lie the
    further apart the later they are. What has not started after so many is left to `overflow`.
    """
    depth = config.bf_max_job_test * config.backfills
    tested = min(depth, tasks, entries * config.bf_max_job_array_resv)
    plans = max(_FEWEST_PLANS, min(4 * nodes, 300_000 // (nodes + running)))
    a_start = 300 + 10 * nodes
    a_main_pass = 1000 + 4 * entries + 5 * running + 10 * nodes
    a_pass = a_main_pass + 20 * entries + 150 * running + tested * (300 + 3 * nodes)
    a_pass += min(plans, tested) * 30 * (nodes + running + min(plans, tested))
    all_passes = 2 * (tasks + running)
    exact_cost = min(all_passes + 100, _MOST_PASSES) * a_pass + tasks * a_start
    roll_outs = max(_FEWEST, min(_MOST, int(_BUDGET / 8 // exact_cost)))
    share = _BUDGET / 3 / roll_outs
    roll_outs = _FEWEST_IF_LONG if entries + running > _LONG_QUEUE else roll_outs
    passes = min(_MOST_PASSES, max(30, int(share / a_pass)))
    starts = min(_MOST_STARTS, max(1000, int(share / a_start)))
    follows_each_end = (min(tasks, starts) + running) * a_main_pass <= share
    settings = Settings(
        queued=entries,
        queue_depth=config.default_queue_depth,
        interval=max(1, config.bf_interval if config.backfills else config.sched_interval),
        backfill_depth=depth,
        most_plans=plans,
        window=config.bf_window,
        resolution=max(1, config.bf_resolution),
        epoch=moment,
        coarseness=0
        if passes >= all_passes
        else math.ceil(1000 * math.expm1(_LOG_OF_THE_SPAN / passes)),
        longest_step=0 if follows_each_end else 2 * MINUTE,
        most_passes=passes + passes // 2,
        most_starts=starts,
    )
    return settings, roll_outs
