"""A model's arrays as bytes: NumPy's zip archive, which has checksums and holds no code."""

import io
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def pack(features: Sequence[str], parts: Mapping[str, Sequence[NDArray[Any]]]) -> bytes:
    """Named lists of arrays, with the names of the features that they were fitted on."""
    arrays: dict[str, Any] = {
        f"{name}/{index}": array for name, part in parts.items() for index, array in enumerate(part)
    }
    buffer = io.BytesIO()
    np.savez_compressed(buffer, features=np.array(features), **arrays)
    return buffer.getvalue()


def unpack(
    data: bytes, features: Sequence[str], names: Sequence[str]
) -> dict[str, list[NDArray[Any]]]:
    """The lists that `pack` was given, and its `features`. Raises ValueError if one of those is
    not among these."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as archive:
            arrays = dict(archive)
        if not set(arrays["features"].tolist()) <= set(features):
            raise ValueError("it was trained on other features")
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, NotImplementedError) as error:
        raise ValueError(f"it is damaged ({error})") from error
    return {
        name: [array for key, array in arrays.items() if key.partition("/")[0] == name]
        for name in (*names, "features")
    }
