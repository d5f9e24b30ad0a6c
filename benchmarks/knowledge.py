"""Learning from names, rules of thumb and rough shares, beside what else one could use.

python benchmarks/knowledge.py FOLDER_OF_TASKS FOLDER_OF_MOVIE_REVIEWS [--jobs 2] [--keep FOLDER]
"""

import argparse
import sys
import time
from pathlib import Path

import knowledge_peers
import numpy as np
from knowledge_tasks import few_labels, load, percents, shares
from runs import add_run_options, run_all
from sklearn.feature_extraction.text import CountVectorizer
from tasks import SEEDS, print_table, spread

import semiprior as sp

# A task, its labels, and what is added to its rules.
MAIN = [(name, count, "shares" * with_shares) for name, count, with_shares in knowledge_peers.RUNS]
MAIN.insert(2, ("banking", 100, ""))
DISTURBED = [
    ("sms", 0, "half the share"),
    ("sms", 0, "half as much again"),
    *((name, 0, "ten random rules") for name in ("banking", "questions", "sms")),
    *((name, 0, "shares, ten random rules") for name in ("questions", "sms")),
    *((name, 0, "five copies") for name in ("questions", "sms")),
]


def random_rules(task, seed):
    """Words that are in 0.5 to 30% of the texts, each for a class at random."""
    random, label = np.random.RandomState(seed), task.labels[-1]
    counter = CountVectorizer(min_df=0.005, max_df=0.3, token_pattern=r"\b[a-z]+\b")
    words = random.choice(counter.fit(task.train.text).get_feature_names_out(), 10, replace=False)
    classes = random.choice(sorted(task.train[label].unique()), len(words))
    pairs = zip(words, classes, strict=True)
    return "".join(f'soft: text contains "{word}" -> {label} = {value}\n' for word, value in pairs)


def more_rules(task, added, seed):
    if added.startswith("half"):
        share = percents(task)[task.rare_class] * (0.5 if added == "half the share" else 1.5)
        return f"expect {share}%: {task.labels[-1]} = {task.rare_class}\n"
    if added == "five copies":
        rules = [line for line in task.rules_text.splitlines() if line.startswith("soft")]
        return f"{np.random.RandomState(seed).choice(rules)}\n" * 5
    lines = shares(task) if "shares" in added else ""
    return lines + random_rules(task, seed) if "random" in added else lines


def ours(folders, name, count, added, seed):
    task = load(folders, name)
    rules = sp.Rules.parse(f"{task.rules_text}\n{more_rules(task, added, seed)}", task.base)
    model, start = sp.SemiSupervisedClassifier(rules, random_state=seed), time.perf_counter()
    model.fit(task.features(task.train), few_labels(task, count, seed))
    seconds, predictions = time.perf_counter() - start, model.predictions(task.test)
    # With no labels to copy the spelling from, a yes is written 1.
    score = task.score(predictions.labels.replace({0: "no", 1: "yes"}))
    print(name, count, added, seed, f"{score:.1f} {seconds:.0f} s", file=sys.stderr)
    right = predictions.against(task.test)[0].all(axis=1)
    excess = 100 * (predictions.confidence.mean() - right.mean())
    return {"score": score, "seconds": seconds, "excess": excess}


def print_results(results, of_peers):
    def column(run, key):
        return [results[*run, seed][key] for seed in SEEDS]

    def title(name, count, added):
        return f"`{name}`, {count} labels" + f", {added}" * bool(added)

    names = list(dict.fromkeys(name for scores in of_peers.values() for name in scores))
    rows = []
    for run in MAIN:
        peers = of_peers.get((*run[:2], bool(run[2])), {})
        theirs = (f"{peers[name]:.1f}" if name in peers else "–" for name in names)
        own = f"{np.mean(column(run, 'excess')):+.0f}", f"{max(column(run, 'seconds')):.0f}"
        rows.append([title(*run), spread(column(run, "score")), *theirs, *own])
    print_table(["Task", "semiprior", *names, "Too sure by", "Seconds"], rows)

    rows = []
    for name, count, added in DISTURBED:
        plain = "shares" if "share" in added or "half" in added else ""
        scores, without = (column((name, count, each), "score") for each in (added, plain))
        change = f"{np.mean(scores) - np.mean(without):+.1f}"
        rows.append([title(name, count, added), spread(scores), change])
    print_table(["Task", "semiprior", "Change"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs=2)
    add_run_options(parser)
    arguments = parser.parse_args()
    # Embedding is not to be timed, so the cache is filled first.
    for name in dict.fromkeys(run[0] for run in MAIN):
        task = load(arguments.folders, name)
        if "text" in task.train:
            model = sp.SemiSupervisedClassifier(method="supervised", text="text", steps=1)
            model.fit(task.train[["text"]], np.arange(len(task.train)) % 2)
    runs = [(*run, seed) for seed in SEEDS for run in MAIN + DISTURBED]
    results = run_all(ours, arguments.folders, runs, arguments)
    print_results(results, knowledge_peers.run_peers(arguments.folders, arguments))


if __name__ == "__main__":
    import knowledge  # so that the processes and the kept runs know its functions by one name

    knowledge.main()
