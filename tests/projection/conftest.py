from contextlib import closing

import pytest

pytest.register_assert_rewrite("projection.staging")


@pytest.fixture
def stage(next_stage):
    """An idle cluster. Each file has a `next_stage` for its own site."""
    with closing(next_stage()) as stage:
        yield stage
