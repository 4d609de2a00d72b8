from typing import Any, final

import numpy as np
from numpy.typing import NDArray

HAS_AVX2: bool

@final
class Engine:
    def __new__(
        cls,
        nodes: NDArray[np.int32],
        sizes: NDArray[np.int32],
        n_features: int,
        base: int,
        fixed: bool,
        portable: bool,
    ) -> Engine: ...
    def predict(self, rows: NDArray[Any], /) -> NDArray[Any]: ...
    def sweep(self, rows: NDArray[Any], values: NDArray[Any], /) -> NDArray[Any]: ...
    def kernel(self, n_rows: int, sweep: bool, /) -> str: ...
