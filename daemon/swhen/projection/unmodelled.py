"""What bears on a job's start and is left out of the roll-outs, in the words of a caveat."""

from collections.abc import Iterator
from itertools import islice, takewhile

from swhen.jobs.constraints import has_counts
from swhen.jobs.demand import Demand
from swhen.jobs.forecast import BOOT_TIME
from swhen.jobs.job import Job, State
from swhen.jobs.layout import IMPLIES_MOST_NODES
from swhen.jobs.submission import UNTOLD_CONSTRAINTS, has_untold_constraints
from swhen.jobs.units import HOUR
from swhen.projection.futures import Futures
from swhen.projection.new_jobs import is_new
from swhen.projection.queue_model import Place, QueueModel
from swhen.projection.resolver import submission_of
from swhen.sched.problem import NEVER, Probe

_SOON = HOUR
"""Which nodes are powered down or can be preempted now says little about a later start."""
_MOST_RIVALS = 20


class Unmodelled:
    def __init__(self, model: QueueModel, futures: Futures) -> None:
        self._model, self._futures = model, futures
        self._powered_down = {
            at for at, node in enumerate(model.table.nodes) if node.is_powered_down
        }
        self._under_suspended = {
            part.node
            for each in model.holdings
            if each.job.state is State.SUSPENDED
            for part in each.parts
        }

    def of(self, job: Job, place: Place, earliest: float) -> Iterator[str]:
        site, submission = self._model.site, submission_of(job)
        rules = site.partition(place.resolved.partition)
        yield from (*submission.unmodelled, *site.config.unmodelled)
        yield from rules.unmodelled if rules else ()
        if has_untold_constraints(submission) or has_counts(submission.constraint):
            yield UNTOLD_CONSTRAINTS
        if "|" in submission.licenses:
            yield "a choice of --licenses"
        if is_new(job) and (submission.nice or 0) < 0 and submission.user != "root":
            yield "that Slurm refuses a negative --nice to all but operators"
        most_nodes = rules.max_nodes if rules and not submission.max_nodes else None
        is_over = most_nodes and (submission.tasks or 0) > most_nodes
        if is_over and site.config.version >= IMPLIES_MOST_NODES:  # As 26.05.3 does.
            yield "that Slurm may hold a job with no -N and more tasks than MaxNodes"
        if not all(each.has_whole_nodes for each in site.reservations):
            yield "reserved cores"
        if self._has_unread_limits(place.resolved.demand):
            yield "limits that swhen cannot read"
        if earliest > 0 and any(place.mask[node] for node in self._under_suspended):
            yield "how long jobs stay suspended"
        if earliest < _SOON and self._wakes_a_node(place):
            yield BOOT_TIME
        if earliest < _SOON and self._may_lose_what_it_preempts(place):
            yield "that a job ahead of it may take the nodes that it frees by preempting"

    def _has_unread_limits(self, job: Demand) -> bool:
        """PrivateData hides them, or slurmdbd has been down since the daemon started."""
        limits = self._model.resolver.limits
        if limits.is_known or not self._model.site.config.enforces_limits:
            return False
        association = limits.association(job.user, job.account, job.layout.partition)
        return association is None or job.qos not in limits.qos_rules

    def _wakes_a_node(self, place: Place) -> bool:
        if not self._powered_down:
            return False
        _, parts = self._futures.without_queue.earliest(self._model.probe(place, NEVER))
        return not self._powered_down.isdisjoint(parts[:, 0].tolist())

    def _may_lose_what_it_preempts(self, place: Place) -> bool:
        """Slurm keeps no nodes for a job that has preempted: the first in the queue gets them."""
        model = self._model
        if not (own := model.probe(place, NEVER)).preemption_class:
            return False
        start = self._start(own)
        if start == self._start(own._replace(preemption_class=0)):
            return False
        ahead = takewhile(lambda each: each.order < place.order, model.places)
        rivals = (model.probe(each, NEVER) for each in ahead if each.shares_nodes_with(place))
        return any(
            self._start(each._replace(preemption_class=own.preemption_class))
            <= start
            < self._start(each)
            for each in islice(rivals, _MOST_RIVALS)
        )

    def _start(self, probe: Probe) -> int:
        return self._futures.without_queue.earliest(probe)[0]
