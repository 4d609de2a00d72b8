"""The simulated cards."""

from support import ROOT
from swhen.dispatch.xrt.cards import Cards

BUILD = ROOT / "build/fpga/xrt"
PYTHON = str(BUILD / "python3")
MACHINES = 6
ONE_CARD = {"0": BUILD / "swhen.xclbin"}
TWO_CARDS = {"0": BUILD / "infer.xclbin", "1": BUILD / "schedule.xclbin"}
BY_DEPTH = {40: ONE_CARD, 10: TWO_CARDS}
PATIENCE = 60


def open_cards(xclbins=TWO_CARDS, timeout=PATIENCE):
    return Cards(xclbins, PYTHON, timeout)
