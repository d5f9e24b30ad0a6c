"""How fast a fitted model answers: beside an earlier commit, and beside sentence-transformers.

python benchmarks/serving.py FOLDER_OF_TASKS [--commit 212b270] [--parts table message text vectors]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import psutil
from tasks import SEEDS, from_folder, print_table

import semiprior as sp

CLONE, ROWS, TEXTS = Path(__file__).parents[1], 500_000, 1000
SMALL = "sentence-transformers/all-MiniLM-L6-v2"


def in_process(source, *line):
    """The seconds that Python takes for this line with that semiprior, and what it prints."""
    environment = os.environ | {"PYTHONPATH": str(source)}
    start = time.perf_counter()
    line = [sys.executable, *map(str, line)]
    done = subprocess.run(line, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    return time.perf_counter() - start, done.stdout


def called(source, function, *arguments):
    line = [__file__, ".", "--call", json.dumps([function.__name__, *arguments], default=str)]
    return json.loads(in_process(source, *line)[1].splitlines()[-1])


def fit(folder, rows, labels, seed, path, options):
    """Its test score."""
    task = from_folder(Path(folder))
    task.train, task.test = task.train[:rows], task.test[:700] if rows else task.test
    model = sp.SemiSupervisedClassifier(task.rules, random_state=seed, **options)
    model.fit(task.features(task.train), task.few_labels(labels, seed)).save(path)
    return 100 * task.right(model.predictions(task.features(task.test)).labels).mean()


def one_by_one(folder, path):
    """When the first answer came, the median milliseconds for a new row, and the megabytes."""
    model, table = sp.load(path), pd.read_parquet(Path(folder) / "test.parquet")[-101:]
    model.predict(table[:1])
    first = time.time() - psutil.Process().create_time()
    rows = [table[at : at + 1].copy() for at in range(1, len(table))]
    return first, milliseconds(model.predict, rows), psutil.Process().memory_info().rss / 1e6


def milliseconds(answer, rows):
    def timed(row):
        start = time.perf_counter()
        answer(row)
        return 1e3 * (time.perf_counter() - start)

    return median(map(timed, rows))


def of_tables(folder, sources, work):
    task, rows = from_folder(folder / "xray"), []
    many = task.features(task.train).sample(ROWS, replace=True, random_state=0, ignore_index=True)
    many.to_parquet(work / "t.parquet")
    line = [
        "-m",
        "semiprior",
        "predict",
        work / "m",
        work / "t.parquet",
        "--out",
        work / "o.parquet",
    ]
    ways = [(name, source, {}) for name, source in sources.items()]
    for name, source, options in [*ways, ("Now, `--student`", CLONE / "src", {"student": True})]:
        found = []
        for seed in SEEDS:
            score = called(source, fit, folder / "xray", None, 500, seed, work / "m", options)
            one = called(source, one_by_one, folder / "xray", work / "m")[1]
            found.append([score, in_process(source, *line)[0], one])
            print(name, seed, found[-1], file=sys.stderr)
        rows.append([name, *(f"{each:.1f}" for each in np.mean(found, 0))])
    print_table(["xray : 500", "Score", f"{ROWS:,} rows, s", "One row, ms"], rows)


def of_messages(folder, sources, work):
    from sentence_transformers import SentenceTransformer

    from semiprior.features.embeddings import Pretrained
    from semiprior.features.text_models import ENGLISH_MODEL

    texts = pd.read_parquet(folder / "helpdesk/test.parquet").text[-100:].tolist()
    rows, (release, now) = [], sources.items()
    for (name, source), model in [(release, SMALL), (now, SMALL), (now, ENGLISH_MODEL)]:
        options = {"text": "text", "text_model": model}
        called(source, fit, folder / "helpdesk", 300, 100, 0, work / "m", options)
        shutil.rmtree(work / "cache", ignore_errors=True)  # or the messages would not be new
        first, one, megabytes = called(source, one_by_one, folder / "helpdesk", work / "m")
        peers = [
            partial(SentenceTransformer(each.name).encode, prompt=each.prompts[0] or None)
            for each in Pretrained.for_texts(model, texts, "cpu").parts
        ]
        bare = sum(milliseconds(encode, texts) for encode in peers)
        rows.append(
            [f"{name}, {model}", f"{first:.1f}", f"{one:.1f}", f"{bare:.1f}", round(megabytes)]
        )
    print_table(["Model", "First answer, s", "A message, ms", "The bare encoder", "MB"], rows)


def of_texts(folder, sources, work):
    from sentence_transformers import SentenceTransformer

    from semiprior.features.embeddings import Pretrained
    from semiprior.features.text_models import ENGLISH_MODEL

    rows = []
    for part in Pretrained.for_texts(ENGLISH_MODEL, [], "cpu").parts:
        peer = partial(SentenceTransformer(part.name).encode, prompt=part.prompts[0] or None)
        for task, count in [("intents", TEXTS), ("news", TEXTS // 4)]:
            texts = pd.read_parquet(folder / task / "train.parquet").text.sample(
                count, random_state=0
            )
            speeds = []
            for embed in (peer, partial(uncached, part)):
                embed(texts[:8].tolist())
                speeds.append(1e3 * count / milliseconds(embed, [texts.tolist()] * 3))
            figures = [*(f"{each:.0f}" for each in speeds), f"{speeds[1] / speeds[0]:.1f}"]
            rows.append([f"{part.name}, {task}", *figures])
    print_table(["Texts a second", "sentence-transformers", "semiprior", "Times as fast"], rows)


def uncached(model, texts):
    from semiprior.features.embeddings import Embedder

    frame = pd.DataFrame({"text": texts})
    return Embedder(stores=False).vectors(frame, "text", model, np.arange(len(texts)))


def of_vectors(folder, sources, work):
    """What quantising costs a linear model, over many draws of the labels."""
    from sklearn.linear_model import LogisticRegression

    rows = []
    for name in ("emotions", "films", "helpdesk", "questions"):
        task = from_folder(folder / name)
        table = pd.concat([task.train.sample(1000, random_state=0), task.test[:500]])
        truth, scores = table[task.rules.labels[-1]].to_numpy(str), []
        for quantised in (False, True):
            vectors = sp.text_vectors(table.text, quantised=quantised)
            vectors = (vectors - vectors.mean(0)) / np.linalg.norm(vectors.std(0))
            draws = (np.random.RandomState(seed).permutation(1000)[:200] for seed in range(30))
            models = (LogisticRegression(C=10).fit(vectors[at], truth[at]) for at in draws)
            scores.append(100 * np.mean([x.score(vectors[1000:], truth[1000:]) for x in models]))
        rows.append([name, *(f"{each:.2f}" for each in scores), f"{scores[1] - scores[0]:+.2f}"])
    print_table(["Task", "Floats", "Integers", "Change"], rows)


PARTS = {"table": of_tables, "message": of_messages, "text": of_texts, "vectors": of_vectors}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--commit", default="212b270")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=[*PARTS])
    parser.add_argument("--call", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.call:
        print(json.dumps(globals()[arguments.call[0]](*arguments.call[1:])))
        return
    with tempfile.TemporaryDirectory() as name:
        work, line = Path(name), ["git", "archive", arguments.commit, "src"]
        archive = subprocess.run(line, cwd=CLONE, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", work], input=archive, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", work / "src"], check=True)
        os.environ["SEMIPRIOR_CACHE"] = str(work / "cache")
        sources = {arguments.commit: work / "src", "Now": CLONE / "src"}
        for part in arguments.parts:
            PARTS[part](arguments.folder, sources, work)


if __name__ == "__main__":
    main()
