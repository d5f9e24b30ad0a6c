"""Tables in which only a derived column is known."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image

import semiprior as sp
from semiprior.data.subsample import PoolLimits
from semiprior.features import backbones

RULES = "label a, b in 0..2\nderived total in 0..4\na + b = total\n"


def sums(rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(3, size=(rows, 2)), columns=["a", "b"])
    points = np.eye(3)[table.values].reshape(rows, 6) + 0.15 * random.normal(size=(rows, 6))
    return pd.DataFrame(points).add_prefix("x"), table.assign(total=table.a + table.b)


@pytest.mark.slow
@pytest.mark.parametrize("listed", [2000, 0], ids=["listed", "factored"])
def test_sums_alone_teach_the_labels(listed, monkeypatch):
    monkeypatch.setattr("semiprior.data.read.LIMITS", PoolLimits(classes=listed))
    (X, y), (new, truth) = sums(150), sums(100, seed=1)
    torch.manual_seed(0)
    network = sp.Slots(torch.nn.Sequential(torch.nn.Linear(3, 64), torch.nn.Linear(64, 3)), 2)
    model = sp.SemiSupervisedClassifier(
        sp.Rules.parse(RULES), network=network, steps=120, random_state=0
    )
    model.fit(X, y.total)
    assert (model.predict(new) == truth).all(axis=1).mean() > 0.95
    assert model.verdict_.estimate == pytest.approx(model.score(new, truth.total), abs=0.06)
    assert "Too few rows show `a`, `b`" in str(model.verdict_).replace(" and `b`", ", `b`")
    of_a, of_b, of_total = model.predict_proba(new[:1])
    assert of_total[0] == pytest.approx(np.convolve(of_a[0], of_b[0]))
    with pytest.raises(sp.SemipriorError, match="too few rows show `a`"):
        model.predict_sets(new)


@pytest.mark.slow
def test_every_command_takes_them(run):
    X, y = sums(90)
    Path("r.rules").write_text(RULES)
    X.join(y[["a", "b"]].head(60)).to_csv("t.csv", index=False)
    X.join(y.total).to_csv("sums.csv", index=False)
    X.to_csv("new.csv", index=False)
    assert "2 labels, 1 derived" in run("rules check r.rules --data sums.csv").out
    done = run("fit t.csv --rules r.rules --steps 20 --metric balanced --report r.html --out m")
    assert "60 labelled" in done.out and "Too few" not in done.out
    run(
        "predict new.csv --out p.csv --probabilities --coverage 0.9".replace("predict", "predict m")
    )
    predicted = pd.read_csv("p.csv")
    assert (predicted.a + predicted.b == predicted.total).all()
    assert {"P(total=4)", "set(total)"} <= {*predicted}
    scores = json.loads(run("evaluate m sums.csv --json").out)
    assert scores["accuracy"] == pytest.approx((predicted.total == y.total).mean())
    assert scores["labels"]["a"] is None
    for line in ("suggest m t.csv", "explain m sums.csv --row 2", "drift m new.csv"):
        assert "total" in run(line).out
    run("rules complete r.rules t.csv --out c.csv")
    assert pd.read_csv("c.csv").total[:60].tolist() == y.total[:60].tolist()
    run("export m --out m.onnx")
    feed = {name: column.to_numpy() for name, column in X.items()}
    exported = onnxruntime.InferenceSession("m.onnx").run(["total"], feed)[0]
    assert exported.tolist() == predicted.total.tolist()


def test_columns_of_images_share_a_network(run, monkeypatch):
    def backbone(paths):
        colours = [
            Image.open(p).getpixel((0, 0)) if Path(p).is_file() else (1, 1, 1) for p in paths
        ]
        return np.array(colours, np.float32)

    monkeypatch.setattr(backbones, "image_backbone", lambda *_: backbone)
    X, y = sums(60)
    for at, colour in enumerate((X.values.reshape(-1, 3) * 150 + 60).clip(1, 255).astype(int)):
        Image.new("RGB", (2, 2), tuple(colour)).save(f"{at}.png")
    table = pd.DataFrame({"top": [f"{at}.png" for at in range(0, 120, 2)]})
    table = table.assign(bottom=[f"{at}.png" for at in range(1, 120, 2)])
    table.join(y.total).to_csv("t.csv", index=False)
    Path("r.rules").write_text(RULES)
    images = "--image top --image bottom --image-model colours"
    done = run(f"fit t.csv --rules r.rules {images} --method supervised --steps 80 --out m")
    assert "`top` for a" in " ".join(done.out.split())
    assert (sp.load("m").predict(table).astype(int) == y).all(axis=1).mean() > 0.95
    run("export m --out m.onnx")
    vectors = backbone([*table.top]), backbone([*table.bottom])
    feed = {
        name: v / np.linalg.norm(v, axis=1)[:, None] for name, v in zip(table, vectors, strict=True)
    }
    exported = onnxruntime.InferenceSession("m.onnx").run(["a"], feed)[0]
    assert exported.tolist() == sp.load("m").predict(table).a.tolist()
