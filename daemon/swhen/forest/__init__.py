"""The native tree engine: serves XGBoost's models without XGBoost. See docs/forest.md."""

from swhen.forest.fixed import FixedForest
from swhen.forest.floating import Forest

__all__ = ["FixedForest", "Forest"]
