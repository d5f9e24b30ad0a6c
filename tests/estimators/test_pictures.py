"""Every command on a folder of pictures and on Parquet, through a tiny model that is made here."""

import base64
import html
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image

import semiprior as sp
from semiprior.cli.fit_options import FitOptions
from semiprior.io.locations import location_of
from semiprior.labelling.setup import labelling_loop
from semiprior.labelling.view import View
from tests.io.test_pictures import lay_out, picture, write_dataset

QUICK = "--method supervised --steps 25 --out m"
NAMES = ["blue", "red"]
PICTURES = [picture((200 * (at % 2) + at, 3 * (at * 7 % 11), 90 + at % 5)) for at in range(48)]
TRUTH = [NAMES[at % 2] for at in range(48)]


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])
    transformers.ResNetModel(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}'
    )
    return str(folder)


@pytest.fixture
def tables(run, tmp_path):
    """In `photos` and `train.parquet` the first 12 are labelled, and in the tests all."""
    names = [f"{TRUTH[at]}/" * (at < 12) + f"snap{at}.png" for at in range(48)]
    lay_out(tmp_path / "photos", dict(zip(names, PICTURES, strict=True)))
    lay_out(tmp_path / "test", {f"{TRUTH[at]}/{at}.png": PICTURES[at] for at in range(48)})
    codes = np.arange(48) % 2
    write_dataset("train.parquet", PICTURES, np.where(np.arange(48) < 12, codes, -1), NAMES, names)
    write_dataset("test.parquet", PICTURES, codes, NAMES)


@pytest.mark.slow
@pytest.mark.parametrize("table", ["photos", "train.parquet"])
def test_every_command_reads_pictures(run, tables, resnet, table):
    said = run(f"fit {table} --image-model {resnet} {QUICK}").out
    assert "12 labelled" in said and "36 unlabelled" in said
    assert b"snap" not in Path("m").read_bytes()
    for test in ("test", "test.parquet"):
        assert json.loads(run(f"evaluate m {test} --json").out)["accuracy"] == 1
        assert json.loads(run(f"drift m {test} --json").out)

    run("predict m photos --out p.csv --reasons 1")
    found = pd.read_csv("p.csv")
    assert found.label.tolist() == [TRUTH[int(x)] for x in found.file.str.extract(r"(\d+)")[0]]
    story = json.loads(run("explain m photos --key snap13.png --json").out)
    assert story["likeliest"][0]["labels"] == {"label": "red"}
    assert "snap13.png" in run("explain m train.parquet --row 14").out
    shares = json.loads(run(f"shares m {table} --json").out)["shares"]
    assert [each["share"] for each in shares] == pytest.approx([0.5, 0.5], abs=0.05)
    assert "snap" in run(f"suggest m {table} --count 2").out

    given = "m" if table == "photos" else f"--image-model {resnet}"
    run(f"suggest {given} {table} --count 6 --out s.csv")
    sheet = pd.read_csv("s.csv")
    numbers = sheet.iloc[:, 1].str.extract(r"snap(\d+)")[0].astype(int)
    sheet.assign(label=[TRUTH[at] for at in numbers]).to_csv("filled.csv", index=False)
    said = run(f"fit {table} --labels-from filled.csv --image-model {resnet} {QUICK}").out
    assert "18 labelled" in said


@pytest.mark.slow
def test_rules_name_a_folders_label_and_a_table_of_labels_joins_by_file(run, tables, resnet):
    Path("r.rules").write_text("label colour in {blue, red}")
    Path("more.csv").write_text("file,colour\nsnap20.png,blue\n")
    more = f"--labels-from more.csv --image-model {resnet} {QUICK}"
    assert "13 labelled" in run(f"fit photos --rules r.rules --key file {more}").out
    assert "100.0%" in run("evaluate m test").out

    Path("more.csv").write_text("file,warm\nsnap20.png,no\nred/snap1.png,yes\n")
    run(f"fit photos --labels warm {more}")
    assert [*sp.load("m").columns_] == ["file"]


@pytest.mark.slow
def test_python_takes_pictures_in_any_form(tables, resnet):
    model = sp.SemiSupervisedClassifier(method="supervised", steps=25, image_model=resnet)
    images = [Image.open(io.BytesIO(each)) for each in PICTURES]
    assert model.fit("photos").predict(images).label.tolist() == TRUTH
    folder = sp.read_table("test")
    assert model.fit(folder[["file"]], folder.label).predict(PICTURES).tolist() == TRUTH
    for cells in (PICTURES, pd.read_parquet("test.parquet").image):
        frame = pd.DataFrame({"photo": cells})
        assert model.fit(frame, TRUTH).score(folder, folder.label) == 1
    with pytest.raises(sp.DataError, match="row 1: this is not a readable image"):
        model.predict([PICTURES[0], b"no picture"])


@pytest.mark.slow
def test_the_report_shows_each_class_and_a_wrong_label(run, tables, resnet):
    Path("photos/snap21.png").rename("photos/blue/<b>.png")  # a red one
    run(f"fit photos --image-model {resnet} --steps 30 --out m --report r.html")
    classes, errors = Path("r.html").read_text().split('id="pictures"')[1].split('id="errors"')

    def shown(part):
        """The files' names, once each thumbnail has proved to have its file's colour."""
        found = re.findall('title="([^"]+)" src="data:image/jpeg;base64,([^"]+)', part)
        for name, content in found:
            files = io.BytesIO(base64.b64decode(content)), f"photos/{html.unescape(name)}"
            np.testing.assert_allclose(*(np.float32(Image.open(x)) for x in files), atol=6)
        return [html.unescape(name) for name, _ in found]

    frame = sp.read_table("photos")
    answers = dict(zip(frame.file, sp.load("m").predict(frame, frame).label, strict=True))
    for value, part in zip(NAMES, sorted(classes.split("<h3>")[1:]), strict=True):
        assert part.startswith(f"label = {value}")
        assert [answers[name] for name in shown(part)] == [value] * 9
    assert "blue/<b>.png" in shown(errors) and "blue taken for red" in errors
    assert "<b>.png" not in errors


@pytest.mark.parametrize("table", ["photos", "train.parquet"])
def test_the_labelling_page_serves_a_picture_and_keeps_its_answer(tables, resnet, table):
    options = FitOptions(image_model=resnet)
    estimator, source = options.classifier(location_of([table]), "auto", to_label=True)
    queue, trainer = labelling_loop(estimator, source, Path("a.csv"))
    view = View(queue, [], [*source.roles.image])
    question = view.question({})
    ((name, address),) = question["pictures"]
    at = int(re.search(r"snap(\d+)", name)[1])
    served = view.picture(*map(int, address.split("/")[1:]))
    pixels = (np.float32(Image.open(io.BytesIO(each))) for each in (served, PICTURES[at]))
    np.testing.assert_allclose(*pixels, atol=6)
    assert queue.answer(question["key"], {"label": TRUTH[at]})
    assert name in Path("a.csv").read_text()
    assert trainer.labelled(queue.file.table()).y.label.count() == 13


@pytest.mark.parametrize(("told", "are_numbers"), [(None, False), (["label=number"], True)])
def test_folders_with_numbers_for_names_are_classes(tmp_path, told, are_numbers):
    lay_out(tmp_path, [f"{code}/1.png" for code in (101, 205, 317, 420, 999)])
    options = FitOptions(read_as=told)
    assert options.are_numbers(options.estimator(location_of([tmp_path]), "auto")[1]) == are_numbers
