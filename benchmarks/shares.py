"""Coverage and width of `shares`, beside ppi-python's PPI++ and beside counting predictions.

python benchmarks/shares.py FOLDER_OF_TASKS [--draws 200] [--fits 200] [--jobs 2] [--keep FOLDER]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci
from runs import add_run_options, run_all
from tasks import from_folder, print_table

import semiprior as sp
from semiprior.shares.estimate import LabelledRows

# The label that is counted. Texts are read by their words, and networks train briefly.
TASKS = {"emotions": "emotion", "deposits": "subscribed", "digits": "digit", "xray": "region"}
ROWS, LABELS, GROUPS, STEPS = 3000, 300, 10, 30


def tables(folder, name):
    """The task, and two tables that share no row."""
    task = from_folder(folder / name)
    rows = pd.concat([task.train, task.test]).sample(frac=1, random_state=0).reset_index(drop=True)
    rest = min(ROWS, len(rows) // 3)
    return task, rows[rest : rest + ROWS], rows[:rest]


def fitted(task, table, seed):
    labels = table[task.rules.labels].astype(object)
    labels.iloc[np.random.RandomState(seed).permutation(len(table))[LABELS:]] = None
    text = "text" if "text" in table else None
    model = sp.SemiSupervisedClassifier(
        task.rules, text=text, text_model="none", steps=STEPS, random_state=seed
    )
    return model.fit(task.features(table), labels), labels


def predicted(model, table, label):
    """The true states, and the probabilities."""
    states = model.rules_.encode(table)[:, model.rules_.names.index(label)].astype(int)
    return states, model.predictions(table, decode=False).probabilities[label]


def scored(low, high, states):
    """For each value: is its true share covered, and how wide is the interval?"""
    low, high = np.clip([*low], 0, 1), np.clip([*high], 0, 1)
    truth = np.bincount(states, minlength=len(low)) / len(states)
    return np.array([(low - 1e-9 <= truth) & (truth <= high + 1e-9), high - low])


def peer(states, chances, is_picked):
    """PPI++, tuned for each value on its own, which gives its narrowest intervals."""
    ours, theirs = chances[is_picked].T, chances[~is_picked].T
    ends = [
        ppi_mean_ci((states[is_picked] == at) * 1.0, *pair, alpha=0.05)
        for at, pair in enumerate(zip(ours, theirs, strict=True))
    ]
    return scored(*np.nan_to_num(np.array(ends)[..., 0].T), states)


def counting(states, chances):
    share = np.bincount(chances.argmax(1), minlength=chances.shape[1]) / len(states)
    half = 1.96 * np.sqrt(share * (1 - share) / len(states))
    return scored(share - half, share + half, states)


def fresh_labels(folder, name, draws):
    """One model, and new draws of labels in a table that it has not seen. It predicts only once."""
    task, table, other = tables(folder, name)
    model, label = fitted(task, other, 0)[0], TASKS[name]
    (states, chances), random = predicted(model, table, label), np.random.default_rng(0)
    # The groups have different mixes of the values, as weeks have.
    mixes = random.dirichlet(np.full(GROUPS, 3.0), chances.shape[1]).cumsum(1)
    groups = (random.random((len(table), 1)) > mixes[states]).sum(1)
    found = {key: [] for key in ("ours", "peer", "by", "peer by")}
    for draw in range(draws):
        is_picked = random.permutation(len(table)) < LABELS
        rows = LabelledRows(np.where(is_picked, states, -1), chances, is_picked, states < 0)
        for group in [None, *range(GROUPS)]:
            at = np.flatnonzero((groups == group) | (group is None))
            _, low, high = rows.shares(at, is_sample=rows.is_sample_of(at))[0]
            found["ours" if group is None else "by"].append(scored(low, high, states[at]))
            theirs = peer(states[at], chances[at], is_picked[at])
            found["peer" if group is None else "peer by"].append(theirs)
            if group is None and not draw:
                labels = table[task.rules.labels].where(pd.Series(is_picked, table.index), axis=0)
                whole = model.shares(task.features(table), labels).query("label == @label")
                np.testing.assert_allclose(whole.low, low, atol=1e-3)
    return found


def trained_labels(folder, name, seed):
    """A fit for each draw. It counts its own table, and then another mix with no labels."""
    task, table, other = tables(folder, name)
    (model, labels), label = fitted(task, table, seed), TASKS[name]
    states, chances = predicted(model, table, label)
    found = model.shares(task.features(table), labels).query("label == @label")
    result = {"ours": scored(found.low, found.high, states), "counting": counting(states, chances)}
    # ppi-python gets the same out-of-fold predictions.
    rules, held_out = model.rules_, model.held_out_
    at = model.used_rows_[held_out.positions]
    data = held_out.graded.evaluation.data
    by_state = data.space.posterior(held_out.outputs, data.inputs[held_out.positions]).by_state()
    chances[at] = by_state.split(data.space.outputs.sizes, 1)[rules.outputs.index(label)].numpy()
    result["peer"] = peer(states, chances, np.isin(np.arange(len(table)), at))

    random = np.random.default_rng(seed)
    states, chances = predicted(model, other, label)
    keeps = random.uniform(0.2, 1, chances.shape[1])
    kept = random.random(len(other)) < (keeps / keeps.max())[states]
    found = model.shares(task.features(other)[kept]).query("label == @label")
    result["new"] = scored(found.low, found.high, states[kept])
    return result | {"counting new": counting(states[kept], chances[kept])}


def cells(scores):
    covered, width = 100 * np.mean(scores, axis=(0, 2))
    return f"{covered:.1f} / {width:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--fits", type=int, default=200, help="draws that each need a fit")
    add_run_options(parser)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    fresh = run_all(fresh_labels, options.folder, [(x, options.draws) for x in TASKS], options)
    rows = [
        [name, *(cells(found[key]) for key in ("ours", "peer", "by", "peer by"))]
        for (name, _), found in fresh.items()
    ]
    print_table(["Fresh labels", "shares", "ppi-python", "By group", "ppi-python"], rows)
    runs = [(name, seed) for name in TASKS for seed in range(options.fits)]
    trained, rows = run_all(trained_labels, options.folder, runs, options), []
    for name in TASKS:
        own = [found for (task, _), found in trained.items() if task == name]
        keys = "ours", "peer", "counting", "new", "counting new"
        rows.append([name, *(cells([found[key] for found in own]) for key in keys)])
    header = ["shares", "ppi-python", "Counting", "New mix, no labels", "Counting"]
    print_table(["Training labels", *header], rows)


if __name__ == "__main__":
    import shares  # so that the processes and the kept runs know its functions by one name

    shares.main()
