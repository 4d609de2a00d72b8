from itertools import count
from typing import NamedTuple

import pytest

from swhen.history.formats import open_log
from swhen.history.readers.log import Hints, LogError
from swhen.history.resizes import join_resized


class Read(NamedTuple):
    jobs: list
    left_out: dict
    notes: str


@pytest.fixture
def saved(tmp_path):
    """Makes a file of text or bytes. A path stays as it is."""
    numbers = count()

    def saved(content):
        if not isinstance(content, str | bytes):
            return content
        path = tmp_path / f"{next(numbers)}.log"
        is_text = isinstance(content, str)
        path.write_bytes(content.encode(errors="surrogateescape") if is_text else content)
        return path

    return saved


@pytest.fixture
def load(saved):
    def load(content, **hints):
        with open_log(saved(content), Hints(**hints)) as log:
            jobs = join_resized(
                sorted({job.key: job for job in log}.values(), key=lambda job: job.key)
            )
        return Read(jobs, dict(log.left_out), "\n".join(log.notes))

    return load


@pytest.fixture
def refused(load):
    """The message with which a log is refused."""

    def refused(content, **hints):
        with pytest.raises(LogError) as error:
            load(content, **hints)
        return str(error.value)

    return refused
