"""Resizing as the daemon runs it. No method here calls Slurm, since the plugin may be waiting."""

import re

import grpc

from swhen.api.resize_pb2_grpc import add_ResizesServicer_to_server
from swhen.jobs.resizing import EXPANDER_NAME
from swhen.service.api.grpc_forecasts import Identify
from swhen.service.api.grpc_resizes import ResizesService
from swhen.service.config import Config
from swhen.service.plugin.protocol import GRANTED, GRANTED_IN_TURN, PluginRequest
from swhen.service.queue.polled import PolledQueue
from swhen.service.resizing.handlers import HOW_TO_OPT_IN, OFF, ResizeHandlers
from swhen.service.resizing.limits import shape_of
from swhen.service.resizing.reconciler import ResizeReconciler

_ONE_EXPANSION = re.compile("expand:([0-9]{1,10})", re.IGNORECASE)


class ResizeService:
    def __init__(self, config: Config, queue: PolledQueue) -> None:
        """Even when it is off, it keeps the sizes of jobs that are resized by hand."""
        self._is_active = config.resize.mode == "active"
        self._by_companion = config.resize.grow_by == "companion"
        self._handlers = ResizeHandlers(config, queue)
        self._reconciler = ResizeReconciler(config, queue, self._handlers)

    @property
    def problem(self) -> str:
        """A sentence for the administrator; empty if all is well."""
        rules = self._handlers.partition_state.last_rules
        return (
            rules.missing_right if rules and self._is_active else ""
        ) or self._reconciler.failure

    def add_to(self, server: grpc.Server, identify: Identify) -> None:
        add_ResizesServicer_to_server(
            ResizesService(self._handlers, identify, self._reconciler.wake), server
        )

    def start(self) -> None:
        """Once the service before it has ended, whose granted jobs it would take for strays."""
        self._reconciler.start()

    def follow(self) -> None:
        """There has been a poll."""
        self._reconciler.wake()

    def notice(self, call: PluginRequest) -> None:
        """The plugin has seen an expander, or an edit that may change a job's size."""
        if call.kind == "expand":
            self._reconciler.expect_part()
        if call.job_id and call.kind != "companion":
            self._reconciler.look_at(self._handlers.grants.job_claiming(call.job_id) or call.job_id)

    def note(self, call: PluginRequest) -> str:
        """The line on `sbatch --test-only` for a job that opts in."""
        if not self._is_active:
            return f"the job would keep its size: {OFF}"
        if call.node_range is None:
            return f"the job would not be malleable: {HOW_TO_OPT_IN}"
        rules, shape = self._handlers.partition_state.last_rules, shape_of(call.submission)
        obstacle = (
            self._handlers.why_it_cannot_grow(shape, rules, self._by_companion) if rules else ""
        )
        said = "malleable between {} and {} nodes".format(*call.node_range)
        return f"{said}, but it can only shrink: {obstacle}" if obstacle else said

    def answer(self, call: PluginRequest) -> str:
        """To a companion, an expander or a merge: that it is granted, or else why not."""
        if not self._is_active:
            return f"no job may grow: {OFF}"
        if call.kind != "companion":
            return self._to_expander(call) or GRANTED
        objection, goes_first = self._handlers.grants.admit_companion(call)
        if not objection:
            self._reconciler.expect_part()
        return objection or (GRANTED if goes_first else GRANTED_IN_TURN)

    def close(self) -> None:
        """Open grants lapse, and raised jobs are lowered again."""
        self._reconciler.close()

    def _to_expander(self, call: PluginRequest) -> str:
        grants, asked = self._handlers.grants, call.submission
        if call.kind == "merge":
            is_claimed = grants.job_claiming(call.job_id)
            return "" if is_claimed else "the expander has not been claimed, or its grant is over"
        if not (match := _ONE_EXPANSION.fullmatch(call.dependency)):
            return "an expander's dependency must be expand:JOB and nothing else"
        nodes = asked.max_nodes or asked.nodes or 0
        is_fit = asked.name == EXPANDER_NAME and nodes > 0 and call.is_one_job
        spends = is_fit and not call.only_asks
        rule = f"an expander must be one job, with -J {EXPANDER_NAME} and -N NODES"
        objection = grants.admit_expander(int(match[1]), asked.user, nodes, spends)
        return objection or ("" if is_fit else rule)
