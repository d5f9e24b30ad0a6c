"""`y` in any of its forms, as an array or a data frame of single values."""

from collections.abc import Iterator, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd
import scipy
from torch import Tensor

from semiprior.errors import DataError, shortened
from semiprior.features.arrays import dense
from semiprior.io.distinct import holds_lists
from semiprior.io.provenance import table_name

_SEVERAL = "Give each label a column of its own, as scikit-learn's MultiLabelBinarizer does."


def as_labels(y: Any) -> pd.DataFrame | np.ndarray:
    if y is None:
        raise DataError("fitting requires y to be passed, but the target y is None.")
    try:
        found = _converted(y)
    except (TypeError, ValueError, RuntimeError) as error:
        raise DataError(f"y cannot be read as labels: {error}") from error
    if found.ndim not in (1, 2) or 0 in found.shape[1:]:
        shape = f"has shape {found.shape}" if found.ndim else f"is a {type(y).__name__}"
        raise DataError(f"y must have a label, or a row of labels, for each row of X, but {shape}.")
    return found


def as_column(y: Any) -> pd.Series | None:
    """`y` as a series, if it has just one cell for each row."""
    if isinstance(y, pd.DataFrame | pd.Series):
        return y if isinstance(y, pd.Series) else y.iloc[:, 0] if y.shape[1] == 1 else None
    if isinstance(y, list | tuple) and all(isinstance(cell, set | frozenset | None) for cell in y):
        return pd.Series(y, dtype=object)
    is_plain = isinstance(y, list | tuple | np.ndarray) and not np.ma.isMaskedArray(y)
    return pd.Series(cells) if is_plain and (cells := as_labels(y)).ndim == 1 else None


def _converted(y: Any) -> pd.DataFrame | np.ndarray:
    if hasattr(y, "to_pandas"):  # Arrow, Polars and Hugging Face's datasets
        y = y.to_pandas()
    if isinstance(y, Mapping):
        return pd.DataFrame({name: list(cells) for name, cells in y.items()})
    if isinstance(y, np.ndarray) and y.dtype.names:
        return pd.DataFrame(y)
    if isinstance(y, pd.DataFrame):
        return y
    if isinstance(y, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(y), None, y.data.astype(object))  # type: ignore[call-overload]
    if isinstance(y, Tensor):
        y = (y.float() if y.is_floating_point() else y).to_dense().numpy(force=True)
    elif scipy.sparse.issparse(y):
        y = dense(y, "y")
    elif isinstance(y, np.ndarray) and y.dtype.kind in "mM":
        y = pd.DataFrame(y).astype(object).to_numpy().reshape(y.shape)
    elif isinstance(y, Iterator | list | tuple) and not isinstance(y, Set):
        y = [cell.tolist() if isinstance(cell, Tensor) else cell for cell in y]
    return np.asarray(y, dtype=object)


def checked_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """With bytes as text, and every column dense."""
    for name in frame.columns[frame.columns.duplicated()]:
        raise DataError(f"two columns of y are called `{name}`. Rename one.")
    changed = {}
    for name, cells in frame.items():
        is_plain = cells.dtype != object and not isinstance(cells.dtype, pd.ArrowDtype)
        if isinstance(cells.dtype, pd.SparseDtype):
            changed[name] = cells.sparse.to_dense()
        elif not is_plain and (holds_lists(cells) or any(map(_is_several, cells))):
            example = shortened(cells.dropna().iloc[0] if cells.count() else None, 40)
            problem = f"`{name}` has several values in a row, such as {example}"
            raise DataError(f"{table_name(frame)}: {problem}. {_SEVERAL}")
        elif not is_plain and any(isinstance(cell, bytes) for cell in cells):
            changed[name] = cells.astype(object).map(_decoded)
    return frame.assign(**changed) if changed else frame


def _is_several(cell: object) -> bool:
    return isinstance(cell, tuple | frozenset)


def _decoded(cell: object) -> object:
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell
