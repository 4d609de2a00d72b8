"""The worker that changes pending jobs back when a reload ends active dispatch."""

import logging

from swhen.service.config import Config
from swhen.service.dispatching.undo import undo
from swhen.service.workers.process import Report
from swhen.slurm.command_reader import CommandReader
from swhen.slurm.control import Control

_log = logging.getLogger(__name__)


def undo_once(config: Config, report: Report) -> None:
    timeout = config.slurm.timeout_seconds
    _log.info("%s", undo(config.db, CommandReader(timeout), Control(timeout)))
