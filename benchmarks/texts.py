"""Text from the classes' names, with few labels or none, beside the nearest name and SetFit.

python benchmarks/texts.py FOLDER_OF_TASKS [--parts names ...] [--jobs 2] [--keep FOLDER]
"""

import argparse
import contextlib
import sys
import tempfile
import warnings

import numpy as np
from runs import add_run_options, run_all
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.preprocessing import normalize
from tasks import SEEDS, print_table, spread
from text_tasks import SET_ASIDE, TUNED, load, with_two_messages

import semiprior as sp
from semiprior.features.text_models import SMALL_MODEL

TEACHER = "google/flan-t5-base"
WITH_LABELS = [(name, count) for name in ("films", "emotions", "travel") for count in (40, 200)]
SETFIT_STEPS = 100


def ours(folder, name, count, added, seed):
    task = load(folder, name)
    rules = sp.Rules.parse(task.rules_text + task.true_shares * (added == "true shares"))
    teacher = TEACHER if added == "teacher" else None
    model = sp.SemiSupervisedClassifier(rules, teacher=teacher, random_state=seed)
    model.fit(task.train[["text"]], task.few_labels(count, seed))
    with warnings.catch_warnings(action="ignore"):
        found = model.predictions(task.test[["text"]])
    right = 100 * found.against(task.test)[0].mean()
    print(name, count, added, seed, f"{right:.1f} {found.confidence.mean():.2f}", file=sys.stderr)
    return {"score": right, "excess": 100 * found.confidence.mean() - right}


def several_labels(folder, name, seed):
    task = load(folder, name)
    (X, _), (new, truth) = (with_two_messages(each, seed) for each in (task.train, task.test))
    rules = sp.Rules.parse(f"label {', '.join(truth.columns)}\ninput text text")
    predicted = sp.SemiSupervisedClassifier(rules, random_state=seed).fit(X).predict(new)
    return f1_score(truth, predicted[truth.columns].astype(bool), average="micro")


def nearest_name(folder, name):
    """The best on the test rows of two encoders, centred or not, and of any level for `other`."""
    task, scores = load(folder, name), []
    truth = task.test[task.label].map(task.values.index).to_numpy()
    for model in ("auto", SMALL_MODEL):
        texts = [*task.train.text, *task.test.text, *task.names]
        cuts = np.cumsum([len(task.train), len(task.test)])
        train, test, names = np.split(sp.text_vectors(texts, model), cuts)
        for centre in (0, train.mean(axis=0)):
            cosines = normalize(test - centre) @ normalize(names - centre).T
            scores.append((cosines.argmax(axis=1) == truth).mean())
            for share in np.arange(0, 0.8, 0.05) if "other" in task.values else ():
                at = task.values.index("other")
                cosines[:, at] = np.quantile(np.delete(cosines, at, 1).max(axis=1), share)
                scores.append((cosines.argmax(axis=1) == truth).mean())
    return 100 * max(scores)


def setfit(folder, name, count, seed):
    """The body trains on the labels and templated names. The head suits the test rows best."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    task = load(folder, name)
    known = task.few_labels(count, seed).dropna()
    texts = [*task.train.text[known.index], *[f"This sentence is {x}" for x in task.names] * 2]
    targets = [*known.map(task.values.index), *[*range(len(task.values))] * 2]
    model = SetFitModel.from_pretrained(SMALL_MODEL, device="cpu")
    with tempfile.TemporaryDirectory() as kept, contextlib.redirect_stdout(sys.stderr):
        quiet = {"report_to": "none", "save_strategy": "no", "show_progress_bar": False}
        steps = min(SETFIT_STEPS, len(texts) ** 2 // 32)
        arguments = TrainingArguments(kept, max_steps=steps, seed=seed, **quiet)
        Trainer(model, arguments, Dataset.from_dict({"text": texts, "label": targets})).train()
    train, test = model.encode(texts), model.encode(list(task.test.text))
    truth = task.test[task.label].map(task.values.index)
    heads = (LogisticRegression(C=c, max_iter=500).fit(train, targets) for c in (1, 10, 100))
    return 100 * max(head.score(test, truth) for head in heads)


def figures(results, *run):
    own = [results[*run, seed] for seed in SEEDS]
    return spread([x["score"] for x in own]), f"{np.mean([x['excess'] for x in own]):+.0f}"


def names(options):
    tasks = [*TUNED, *SET_ASIDE]
    runs = [(name, 0, "", seed) for name in tasks for seed in SEEDS]
    runs += [(name, 0, "true shares", 0) for name in tasks]
    results = run_all(ours, options.folder, runs, options)
    peer = run_all(nearest_name, options.folder, [(name,) for name in tasks], options)
    for title, part in [("Tuned on", TUNED), ("Set aside", SET_ASIDE)]:
        rows = [
            [
                f"`{name}`",
                *figures(results, name, 0, ""),
                f"{peer[name,]:.1f}",
                f"{results[name, 0, 'true shares', 0]['score']:.1f}",
            ]
            for name in part
        ]
        print_table([title, "semiprior", "Too sure by", "Nearest name", "With true shares"], rows)


def labels(options):
    runs = [(name, count, "", seed) for name, count in WITH_LABELS for seed in SEEDS]
    results = run_all(ours, options.folder, runs, options)
    peer = run_all(setfit, options.folder, [(*run, 0) for run in WITH_LABELS], options)
    rows = [
        [
            f"`{name}` : {count}",
            *figures(results, name, count, ""),
            f"{results[name, count, '', 0]['score']:.1f}",
            f"{peer[name, count, 0]:.1f}",
        ]
        for name, count in WITH_LABELS
    ]
    print_table(["Task : labels", "semiprior", "Too sure by", "Seed 0", "SetFit, seed 0"], rows)


def teacher(options):
    tasks = ("emotions", "helpdesk")
    runs = [(name, 0, "teacher", seed) for name in tasks for seed in SEEDS]
    results = run_all(ours, options.folder, runs, options)
    rows = [[f"`{name}`", *figures(results, name, 0, "teacher")] for name in tasks]
    print_table(["Task", f"Taught by {TEACHER}", "Too sure by"], rows)


def several(options):
    tasks = ("helpdesk", "travel")
    runs = [(name, seed) for name in tasks for seed in SEEDS]
    results = run_all(several_labels, options.folder, runs, options)
    rows = [[f"`{x}`", f"{np.mean([results[x, seed] for seed in SEEDS]):.3f}"] for x in tasks]
    print_table(["Task", "Micro F1"], rows)


def main():
    parts = {part.__name__: part for part in (names, labels, teacher, several)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--parts", nargs="+", choices=parts, default=[*parts])
    add_run_options(parser)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    import texts  # so that the processes and the kept runs know its functions by one name

    texts.main()
