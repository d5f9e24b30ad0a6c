"""Pictures with a few labels a class, beside a linear probe, and Laplace and Poisson learning."""

import argparse
import tempfile
from pathlib import Path

import graphlearning
import numpy as np
import pandas as pd
from peers import neighbours
from runs import add_run_options, run_all
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from tasks import SEEDS

import semiprior as sp

# A name, its folder, its first training and test rows, and the labels for each class.
TASKS = {
    "cifar, first rows": ("cifar", 1500, 500, (4,)),
    "cifar": ("cifar", None, None, (1, 4, 10)),
    "imagenet": ("imagenet", None, None, (1, 4, 10)),
}


def laid_out(folder, table, is_labelled):
    """The pictures as someone would keep them, and read from there."""
    for at, (content, label) in enumerate(zip(table.picture, table.thing, strict=True)):
        path = folder / (label if is_labelled[at] else "") / f"{at}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return sp.read_table(folder)


def peers(vectors, labels, tests):
    """Each setting's answers for the last `tests` rows. The graphs have those rows too."""
    known = np.flatnonzero(labels.notna())
    codes, classes = pd.factorize(labels.iloc[known])
    points = normalize(vectors)
    for c in (0.1, 1, 10, 100, 1000):
        probe = LogisticRegression(C=c, max_iter=300).fit(points[known], codes)
        yield "linear probe", classes[probe.predict(points[-tests:])]
    positions, distances = neighbours(points, "cosine")
    for count in (10, 20):
        weights = graphlearning.weightmatrix.knn(None, count, knn_data=(positions, distances))
        for name, model in [
            ("Laplace", graphlearning.ssl.laplace(weights, tol=1e-3)),
            ("Poisson", graphlearning.ssl.poisson(weights)),
        ]:
            yield name, classes[model.fit_predict(known, codes)[-tests:]]
            model.class_priors = np.full(len(classes), 1 / len(classes))
            model.volume_label_projection()
            yield name, classes[model.predict()[-tests:]]


def scores(data, task, count, seed):
    """The share right for each method and each of its settings."""
    folder, *sizes, _ = TASKS[task]
    train, test = (
        pd.read_parquet(data / folder / f"{part}.parquet")[:size]
        for part, size in zip(("train", "test"), sizes, strict=True)
    )
    shuffled = train.iloc[np.random.RandomState(seed).permutation(len(train))]
    is_labelled = (shuffled.groupby("thing").cumcount() < count).sort_index()
    with tempfile.TemporaryDirectory() as scratch:
        train = laid_out(Path(scratch, "train"), train, is_labelled)
        test = laid_out(Path(scratch, "test"), test, [True] * len(test))
        model = sp.SemiSupervisedClassifier(random_state=seed).fit(Path(scratch, "train"))
        answers = [("auto", model.predict(test).label)]
        vectors = np.vstack([model.encoded(each) for each in (train, test)])
    answers += peers(vectors, train.label, len(test))
    return [(name, np.mean(np.asarray(own) == test.label.to_numpy())) for name, own in answers]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with cifar and imagenet")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=[*TASKS])
    add_run_options(parser)
    options = parser.parse_args()
    cases = [(task, count) for task in options.tasks for count in TASKS[task][-1]]
    found = run_all(scores, options.data, [(*x, seed) for x in cases for seed in SEEDS], options)
    names = [*dict(next(iter(found.values())))]
    print(f"| Task | Labels a class | {' | '.join(names)} |\n|---|{'--:|' * (len(names) + 1)}")
    for task, count in cases:
        by_seed = 100 * np.array([[x for _, x in found[task, count, seed]] for seed in SEEDS])
        methods = np.array([name for name, _ in found[task, count, SEEDS[0]]])
        best = (max(by_seed.T[methods == name], key=np.mean) for name in names)
        cells = (f"{each.mean():.1f} ± {each.std(ddof=1):.1f}" for each in best)
        print(f"| {task} | {count} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
