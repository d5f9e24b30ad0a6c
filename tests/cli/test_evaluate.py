"""What `evaluate` says of each class, against scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from tests.customers import customers, quickly_fitted


@pytest.mark.parametrize("weights", ["", " --row-weights w"])
def test_precision_recall_confusions_and_wrong_rows(run, weights):
    table = customers(120)
    model = quickly_fitted(
        table[["age", "height"]], pd.DataFrame({"band": table.age // 25}), steps=30
    )
    model.save("m")
    new = customers(80, seed=1).assign(w=np.arange(80) % 3 + 1)
    new["band"] = (new.age + 8) // 25
    predicted = model.predict(new).band
    new.to_csv("t.csv", index=False)
    scores = json.loads(run(f"evaluate m t.csv --json --wrong w.csv{weights}").out)

    values = [int(each["value"]) for each in scores["classes"]]
    assert sorted(values) == [0, 1, 2, 3]  # training never saw a 3, and no row is a 0
    expected = precision_recall_fscore_support(
        new.band,
        predicted,
        labels=values,
        sample_weight=new.w if weights else None,
        zero_division=np.nan,
    )
    found = pd.DataFrame(scores["classes"])
    np.testing.assert_allclose(found[["precision", "recall"]].T, expected[:2])
    matrix = confusion_matrix(new.band, predicted)
    counts = [each["rows"] for each in scores["confusions"]]
    assert counts == sorted(matrix[~np.eye(4, dtype=bool) & (matrix > 0)], reverse=True)
    for each in scores["confusions"]:
        row = matrix[int(each["true"])]
        assert (each["rows"], each["of"]) == (row[int(each["predicted"])], row.sum())

    wrong = pd.read_csv("w.csv")
    assert sorted(wrong.row - 1) == [*np.flatnonzero(new.band != predicted)]
    assert (wrong["predicted(band)"] == predicted[wrong.row - 1].to_numpy()).all()
    assert wrong.confidence.is_monotonic_decreasing
    assert f"{counts[0]} of " in run("evaluate m t.csv").out
    assert "also an input" in run("evaluate m t.csv --wrong t.csv", status=2).err
