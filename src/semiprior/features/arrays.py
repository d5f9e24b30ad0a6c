"""Converting X, in any of its forms, to an array or a data frame."""

from typing import Any

import numpy as np
import pandas as pd
import scipy
from torch import Tensor

from semiprior.errors import DataError
from semiprior.io.pictures import with_pictures

_MOST_CELLS = 500_000_000


def dense(X: Any, name: str = "X") -> np.ndarray:
    if isinstance(X, Tensor):
        return X.numpy(force=True)
    if scipy.sparse.issparse(X) and np.prod(X.shape, dtype=float) > _MOST_CELLS:
        raise DataError(
            f"written out, the sparse {name} has over {_MOST_CELLS:,} cells. Give it fewer columns "
            "first, with scikit-learn's TruncatedSVD for instance."
        )
    array = X.toarray() if scipy.sparse.issparse(X) else np.asarray(X)
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported.")
    return array


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        frame = X if X.columns.inferred_type == "string" else X.rename(columns=str)
        if not frame.columns.is_unique:
            name = frame.columns[frame.columns.duplicated()][0]
            raise DataError(f"two columns of X are called `{name}`. Rename one.")
        return with_pictures(frame)
    array = dense(X)
    if array.ndim != 2:
        raise DataError(
            f"X must be a table of rows and columns, but has shape {array.shape}. Reshape your "
            "data, or pass a `network` that reads this shape."
        )
    for count, what in zip(array.shape, ["sample", "feature"], strict=True):
        if not count:
            raise DataError(
                f"X has 0 {what}(s) (shape={array.shape}) while a minimum of 1 is required."
            )
    return pd.DataFrame(array, copy=False).rename(columns=str)
