"""The time that Shapley values take, against shap's KernelExplainer at the same error.

python benchmarks/explain.py DATA/tasks MLBENCH MODELDATA [FOLDER FOR THE FITTED MODELS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import rare_tasks
import shap
from scipy.special import logit
from tasks import print_table

import semiprior as sp

NAMES, LABELS, ROWS = rare_tasks.NAMES, 500, 6
REFERENCE_EVALUATIONS = 40_000
MOST_LOG_ODDS = np.log(1e6)


class Game:
    """The log-odds of one row's answer. A cell is coded by the first row that has its value."""

    def __init__(self, model, row, background):
        cells = pd.concat([background[row.columns], row], ignore_index=True)
        self.model, self.answer = model, int(model.predict(row)[0])
        self.cells = {name: cells[name].to_numpy() for name in cells}
        codes = [pd.factorize(cells[name], use_na_sentinel=False)[0] for name in cells]
        firsts = np.column_stack([np.unique(x, return_index=True)[1][x] for x in codes])
        self.background, self.row = firsts[:-1], firsts[-1]

    def __call__(self, codes):
        pairs = zip(self.cells.items(), codes.astype(int).T, strict=True)
        rows = pd.DataFrame({name: cells[own] for (name, cells), own in pairs})
        log_odds = logit(self.model.predict_proba(rows)[:, self.answer])
        return log_odds.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)


def reference(game, random):
    """Many random orders, each also reversed, and the variance of their mean."""
    count, players = game.background.shape
    rounds = []
    for _ in range(REFERENCE_EVALUATIONS // (2 * count * players)):
        ranks = random.random((count, players)).argsort(1)
        ranks = np.stack([ranks, players - 1 - ranks])
        are_in = ranks[:, :, None] < np.arange(players + 1)[:, None]
        rounds.append((ranks, np.where(are_in, game.row, game.background[:, None])))
    ranks, codes = map(np.array, zip(*rounds, strict=True))
    gains = np.diff(game(codes.reshape(-1, players)).reshape(codes.shape[:-1]))
    means = np.take_along_axis(gains, ranks, -1).mean((1, 2))
    return means.mean(0), means.var(0, ddof=1).mean() / len(means)


def timed(model, function):
    """Its result, and for each row its seconds and its evaluations of the model."""
    counts = []
    hook = model.network_.register_forward_hook(lambda _, __, logits: counts.append(len(logits)))
    with hook:
        start = time.process_time()
        return function(), (time.process_time() - start) / ROWS, sum(counts) / ROWS


def measure(model, rows):
    model.explain(rows[:2])
    found, seconds, evaluations = timed(model, lambda: model.explanations(rows))
    games = [Game(model, rows[at : at + 1], found.background) for at in range(ROWS)]
    random = np.random.default_rng(1)
    truth, noise = zip(*(reference(game, random) for game in games), strict=True)

    def error(values):
        """The root of the mean squared error, less the reference's own."""
        return np.sqrt(np.mean(np.square(np.array(values) - truth)) - np.mean(noise))

    def by_shap(samples):
        np.random.seed(0)  # shap draws from it
        settings = {"nsamples": samples, "l1_reg": False, "silent": True}
        return [shap.KernelExplainer(g, g.background).shap_values(g.row, **settings) for g in games]

    ours, curve, samples = error(found.contributions), [], 4 * rows.shape[1]
    while len(curve) < 2 or curve[-1][0] > ours:
        values, *spent = timed(model, lambda samples=samples: by_shap(samples))
        curve.append((error(values), *spent))
        samples *= 2
    print(*np.round(curve, 4).tolist(), sep="\n", file=sys.stderr)
    # Between the two runs whose errors lie on either side of ours.
    errors, times, counts = np.log(curve[:-3:-1]).T
    theirs, needed = (np.exp(np.interp(np.log(ours), errors, each)) for each in (times, counts))
    size = np.sqrt(np.mean(np.square(truth)))
    figures = f"{size:.3f}", f"{ours:.4f}", f"{1000 * seconds:.0f}", f"{1000 * theirs:,.0f}"
    return rows.shape[1], *figures, f"{theirs / seconds:.1f}", f"{needed / evaluations:.1f}"


def case(folders, name, models):
    train, outcomes, test, _ = rare_tasks.load(folders, name)
    if not (path := models / f"{name}.model").exists():
        labels = rare_tasks.picked(outcomes[:2000], LABELS, 0)
        sp.SemiSupervisedClassifier(random_state=0).fit(train[:2000], labels).save(path)
    model = sp.load(path).set_params(allow_drift=True)
    # Half of the rows are the likeliest to have the outcome, as those are the ones asked about.
    risky = np.argsort(-model.predict_proba(test)[:, 1])[: ROWS // 2]
    return model, test.iloc[[*risky, *range(ROWS - len(risky))]]


def main(tasks, mlbench, modeldata, models=None):
    header = ["Task", "Columns", "Size", "Error", "Ours, ms", "shap, ms", "Times as fast"]
    header.append("Times fewer evaluations")
    with tempfile.TemporaryDirectory() as folder:
        cases = ((x, case((tasks, mlbench, modeldata), x, models or Path(folder))) for x in NAMES)
        print_table(header, ([name, *measure(*each)] for name, each in cases))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
