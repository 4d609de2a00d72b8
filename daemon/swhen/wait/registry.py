"""The wait models by name."""

from swhen.wait.bayes import BayesModel
from swhen.wait.boosted.model import BoostedModel
from swhen.wait.model import WaitModel

MODELS: dict[str, type[WaitModel]] = {BoostedModel.name: BoostedModel, BayesModel.name: BayesModel}
DEFAULT_MODEL = BoostedModel.name
