"""Tasks to learn from class names, rules of thumb and rough shares.

`folders` is the folder of tasks, then NLTK's `movie_reviews` (Pang and Lee), with `neg` and `pos`.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

RULES = Path(__file__).parent / "rules"
LABELS = {
    "banking": ["intent"],
    "questions": ["answer"],
    "sms": ["kind"],
    "intents": ["domain", "intent"],
    "reviews": ["sentiment"],
    "deposits": ["subscribed"],
}
RARE_CLASS = {"sms": "spam", "deposits": "yes"}


@dataclass(frozen=True)
class Task:
    rules_text: str
    base: Path  # where the tables that the rules name are
    train: pd.DataFrame
    test: pd.DataFrame
    labels: list[str]
    rare_class: str | None

    def features(self, table):
        return table.drop(columns=self.labels)

    def score(self, predicted):
        """In percent: the rare class's F1 if there is one, else the rows with every label right."""
        truth = self.test[self.labels].to_numpy()
        if isinstance(predicted, pd.DataFrame):
            predicted = predicted[self.labels]
        predicted = np.asarray(predicted).reshape(truth.shape)
        if self.rare_class:
            return 100 * float(f1_score(truth == self.rare_class, predicted == self.rare_class))
        return 100 * float((predicted == truth).all(axis=1).mean())


def reviews(folder: Path):
    """The 2,000 reviews, split at random into 1,500 and 500."""
    rows = [
        (path.read_text(encoding="utf-8"), sentiment)
        for part, sentiment in [("neg", "negative"), ("pos", "positive")]
        for path in sorted((folder / part).glob("*.txt"))
    ]
    if len(rows) != 2000:
        raise ValueError(f"expected 2,000 reviews under {folder}, and found {len(rows)}")
    order = np.random.RandomState(0).permutation(len(rows))
    table = pd.DataFrame(rows, columns=["text", "sentiment"]).iloc[order]
    return table[:1500].reset_index(drop=True), table[1500:].reset_index(drop=True)


def load(folders, name):
    if name == "reviews":
        base = Path(folders[1])
        train, test = reviews(base)
    else:
        base = Path(folders[0]) / name
        train, test = (pd.read_parquet(base / f"{part}.parquet") for part in ("train", "test"))
    if name == "deposits":
        train = train[:10_000]

    if name in ("reviews", "deposits"):
        rules_text = (RULES / f"{name}.rules").read_text()
    elif name in ("questions", "sms"):
        rules_text = (base / "heuristics.rules").read_text()
    else:
        rules_text = (base / "task.rules").read_text().rstrip() + "\ninput text text\n"
    return Task(rules_text, base, train, test, LABELS[name], RARE_CLASS.get(name))


def percents(task):
    """The training rows' share of each value of the finest label, in whole percents."""
    return (100 * task.train[task.labels[-1]].value_counts(normalize=True).sort_index()).round()


def shares(task):
    """`expect` lines, to add to the rules. Of two classes, the rare one's line says it all."""
    stated = percents(task)[[task.rare_class]] if task.rare_class else percents(task)
    label = task.labels[-1]
    return "".join(f"expect {share:.0f}%: {label} = {value}\n" for value, share in stated.items())


def few_labels(task, count, seed):
    """The training labels, all but `count` rows of them blanked."""
    labels = task.train[task.labels].astype(object)
    labels.iloc[np.random.RandomState(seed).permutation(len(labels))[count:]] = None
    return labels
