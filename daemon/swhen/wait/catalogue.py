"""The wait models by name."""

from swhen.wait.bayes import BayesModel
from swhen.wait.model import WaitModel

MODELS: dict[str, type[WaitModel]] = {BayesModel.name: BayesModel}
DEFAULT_MODEL = BayesModel.name
