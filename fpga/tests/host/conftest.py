"""These tests run the RTL through Debian's pyxrt. `make test-fpga` builds what they need."""

import pytest

from conftest import (  # noqa: F401
    _away_from_the_machine,
    _one_slurm_for_all,
    made_once,
    needs_real_slurm,
    sandbox_db,
    slurm,
)


@pytest.fixture(scope="session", autouse=True)
def _fault_file(tmp_path_factory):
    """Named before the sandbox starts, so that its daemon knows of it too."""
    path = tmp_path_factory.mktemp("cards") / "fault"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIMULATED_FAULT", str(path))
        yield path


@pytest.fixture
def fault(_fault_file):
    """What is written to this file goes wrong with the cards. fpga/shim/card.h has the words."""
    yield _fault_file
    _fault_file.unlink(missing_ok=True)
