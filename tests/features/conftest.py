import numpy as np
import pandas as pd
import pytest

from semiprior.features.columns import learn_features
from semiprior.io.reading import TableFile


@pytest.fixture
def table(tmp_path):
    """A file with these cells in the column `x`, as the commands read it."""

    def read(cells, separator=",", **others):
        frame = pd.DataFrame({"x": cells, "other": np.arange(len(cells)), **others})
        frame.to_csv(tmp_path / "t.csv", index=False, sep=separator)
        return TableFile(tmp_path / "t.csv").read()

    return read


@pytest.fixture
def feature():
    return lambda frame, kind="": learn_features(frame, {"x": kind}, {})[0]
