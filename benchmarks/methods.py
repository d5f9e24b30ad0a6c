"""Every method beside labels-only training, on each kind of task in the paper's Table 1.

python benchmarks/methods.py FOLDER_OF_TASKS [--jobs 2] [--keep FOLDER]
"""

import argparse
import functools
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from runs import add_run_options, run_all
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from tasks import SEEDS, Task, from_arrays, from_folder, mnist_arrays, print_table, spread

import semiprior as sp

METHODS = {
    "supervised": {},
    "supervised, independent output": {"method": "supervised", "output": "independent"},
    **{name: {} for name in ("entropy", "exclusion", "pseudo-label", "renyi", "recipe")},
    **{name: {} for name in ("semantic", "relaxed", "noise", "weighted")},
    **{name: {} for name in ("product", "godel", "lukasiewicz", "learned", "gaussian")},
}
TASKS = {"two Gaussians": 20, "MNIST": 100, "animals": 1000, "umls": 1000}
# Where a method does not apply to every task: two classes only, or few enough to model each.
ONLY_ON = {"gaussian": {"two Gaussians"}, "generative": {"two Gaussians", "MNIST", "animals"}}


def two_gaussians():
    random = np.random.default_rng(0)
    classes = (random.random(6000) < 0.7).astype(int)
    return from_arrays(random.normal(size=(6000, 10)) + 0.8 * classes[:, None], classes, 4000)


def mnist(folder):
    train, train_digits, test, test_digits = mnist_arrays(folder)
    pixels = np.concatenate([train[:10_000], test]).reshape(-1, 784)
    return from_arrays(pixels, np.concatenate([train_digits[:10_000], test_digits]), len(test))


@functools.lru_cache(1)
def load(folder, title, seed):
    if title == "two Gaussians":
        task = two_gaussians()
    elif title == "MNIST":
        task = mnist(folder)
    else:
        task = from_folder(folder / title)
    labels = task.few_labels(TASKS[title], seed)
    if title == "umls":
        task = Task(sp.Rules.parse(sp.learn_rules(labels).text), task.train, task.test)
    return task, labels


def network_score(task, labels, name, seed):
    """One network of 2×128 for every method, so that only the prior differs."""
    torch.manual_seed(seed)
    network = torch.nn.Sequential(
        *(torch.nn.LazyLinear(128), torch.nn.ReLU(), torch.nn.Linear(128, 128), torch.nn.ReLU()),
        torch.nn.Linear(128, task.rules.width),
    )
    model = sp.SemiSupervisedClassifier(
        task.rules,
        network=network,
        augment=lambda batch: batch + 0.5 * torch.randn_like(batch),
        steps=500,
        random_state=seed,
        **{"method": name} | METHODS[name],
    )
    model.fit(task.features(task.train), labels)
    return 100 * task.right(model.predict(task.features(task.test))).mean()


def generative_score(task, labels):
    """Eq. 1, with each valid label that the labelled rows show as a class."""
    known = labels.dropna()
    classes, distinct = pd.factorize(pd.MultiIndex.from_frame(known))
    y = pd.Series(classes, known.index).reindex(labels.index, fill_value=-1)
    model = sp.GenerativeClassifier(max_iter=20).fit(task.features(task.train), y)
    predicted = distinct.to_frame().to_numpy()[model.predict(task.features(task.test))]
    return 100 * task.right(predicted).mean()


def score(folder, title, seed, name):
    print(title, seed, name, file=sys.stderr)
    task, labels = load(folder, title, seed)
    if name == "generative":
        return generative_score(task, labels)
    return network_score(task, labels, name, seed)


def classification(arguments):
    names = [*METHODS, "generative"]
    runs = [(t, s, n) for t in TASKS for s in SEEDS for n in names if t in ONLY_ON.get(n, TASKS)]
    scores = run_all(score, arguments.folder, runs, arguments)

    def cell(name, title):
        if title not in ONLY_ON.get(name, TASKS):
            return "–"
        return spread([scores[title, seed, name] for seed in SEEDS])

    header = ["Method", *(f"{title} : {count:,}" for title, count in TASKS.items())]
    print_table(header, [[name, *(cell(name, title) for title in TASKS)] for name in names])


def regression():
    """The lower half of a digit from its upper half: 50 pairs, and 500 unpaired lower halves."""
    images = load_digits().data
    rows = []
    for name, weight in [("labels only", 0.0), ("with the learnt prior", 0.1)]:
        errors, distances = [], []
        for seed in SEEDS:
            shuffled = images[np.random.RandomState(seed).permutation(len(images))]
            test, unpaired, train = np.split(shuffled, [500, 1000])
            lower = np.where(np.arange(len(train))[:, None] < 50, train[:, 32:], np.nan)
            model = sp.SemiSupervisedRegressor(weight, random_state=seed)
            predicted = model.fit(train[:, :32], lower, unpaired[:, 32:]).predict(test[:, :32])
            errors.append(np.square(predicted - test[:, 32:]).mean())
            distances.append(cdist(predicted, test[:, 32:]).min(axis=1).mean())
        rows.append([name, spread(errors), spread(distances)])
    print_table(
        ["Regression", "Squared error of a pixel", "Distance to the nearest real half"], rows
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    add_run_options(parser)
    arguments = parser.parse_args()
    classification(arguments)
    torch.set_num_threads(1)
    regression()


if __name__ == "__main__":
    import methods  # so that the processes and the kept runs know its functions by one name

    methods.main()
