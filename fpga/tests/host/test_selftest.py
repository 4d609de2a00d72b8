"""`swhen fpga selftest`, as a card's owner would run it."""

import json
import shlex
import tomllib

import pytest

from support import ROOT, refusal, swhen
from swhen.service.config import Config

from .simulated import ONE_CARD, PYTHON, TWO_CARDS


def test_the_command_in_the_docs(monkeypatch):
    monkeypatch.chdir(ROOT)
    lines = (ROOT / "docs/fpga.md").read_text().splitlines()
    (line,) = (line for line in lines if line.startswith("swhen fpga selftest --python build/"))
    said = swhen(*shlex.split(line)[1:]).stdout
    assert said.splitlines()[:2] == [
        "passed: 3,080 jobs under 4 models were placed just as on the CPU",
        "the kernels hold 6 partitions, with lists of 40 jobs",
    ]


def test_the_settings_in_the_docs():
    text = (ROOT / "docs/fpga.md").read_text().split("```toml")[1].split("```")[0]
    dispatch = Config.model_validate(tomllib.loads(text)).dispatch
    assert (dispatch.engine, list(dispatch.xrt.cards)) == ("xrt", ["0"])


def test_two_cards_from_the_settings(tmp_path):
    config = tmp_path / "swhen.toml"
    cards = ", ".join(f"{card} = '{path}'" for card, path in TWO_CARDS.items())
    config.write_text(f"[dispatch.xrt]\npython = '{PYTHON}'\ncards = {{ {cards} }}\n")
    found = json.loads(swhen("fpga", "selftest", "--config", config, "--json").stdout)
    assert (found["machines"], found["depth"], found["jobs"]) == (6, 10, 920)
    streaming, batched, cpu = found["timings"]
    assert streaming["infer_cycles"] > batched["infer_cycles"] > cpu["infer_cycles"] == 0


def test_lists_too_short_for_the_settings_are_pointed_out():
    cards = f"1={TWO_CARDS['0']}", f"0={TWO_CARDS['1']}"
    said = swhen("fpga", "selftest", "--python", PYTHON, "--rounds", 2, *cards).stdout
    assert "lower dispatch.depth from 40 to 10" in said


def test_with_only_the_calls_of_older_xrts(tmp_path):
    """Debian's pyxrt still has them, and is made to show nothing newer."""
    hide = "import pyxrt, runpy, sys; del pyxrt.hw_context, sys.argv[0]"
    python = tmp_path / "python"
    run = 'runpy.run_path(sys.argv[0], run_name="__main__")'
    python.write_text(f"#!/bin/sh\nexec {PYTHON} -c '{hide}; {run}' \"$@\"\n")
    python.chmod(0o755)
    result = swhen("fpga", "selftest", "--python", python, "--rounds", 2, *TWO_CARDS.values())
    assert result.stdout.startswith("passed")
    assert "load_xclbin() is deprecated" in result.stderr


def test_a_card_that_computes_wrongly_fails(fault):
    fault.write_text("shuffle")
    assert "was wrong" in refusal("fpga", "selftest", "--python", PYTHON, ONE_CARD["0"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name an xclbin, here or in dispatch.xrt.cards"),
        (["0=a", "0=b"], "card 0 can hold only one xclbin"),
        ([f"5={ONE_CARD['0']}"], "cannot open card 5: "),
    ],
)
def test_mistakes_are_named(arguments, message):
    assert message in refusal("fpga", "selftest", "--python", PYTHON, *arguments)
