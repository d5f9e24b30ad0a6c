"""What else one could install to learn from class names, rules of thumb and shares.

A peer's score is its mean over the seeds, under the setting that suits the test rows best, which
flatters it. The rules are read here afresh, with none of semiprior's code.
"""

import contextlib
import functools
import itertools
import re
import sys
import tempfile
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import re2
import torch
from knowledge_tasks import few_labels, load, percents
from runs import run_all
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize
from tasks import SEEDS

RUNS = [
    *[("banking", count, False) for count in (0, 77, 231)],
    *itertools.product(("questions", "sms"), (0, 100), (False, True)),
    *[("intents", 0, False), ("reviews", 0, False), ("deposits", 0, False), ("deposits", 0, True)],
]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ENTAILMENT = "facebook/bart-large-mnli"
SAMPLE = {"banking": 300, "intents": 300, "questions": 250, "sms": 500, "reviews": 100}
SHORTLIST = 5
TEMPLATE = {
    "banking": "The customer asks about {}.",
    "intents": "The user asks about {}.",
    "questions": "This question asks for a {}.",
    "sms": "This message is {}.",
    "reviews": "This review is {}.",
}
SNORKEL = [
    {"lr": lr, "n_epochs": epochs, "l2": l2, "prec_init": precision}
    for lr, epochs, l2, precision in itertools.product(
        (0.001, 0.01, 0.1), (20, 200), (0, 0.1), (0.7, 0.9)
    )
]
SETFIT_STEPS = 150  # at most: a whole epoch of 77 classes' pairs takes hours on one core
NONE = -1  # no vote, or no label


def classes(task):
    """The valid combinations of labels. A class's code is its position here."""
    table = task.train[task.labels].drop_duplicates()
    return table.set_index(task.labels[-1], drop=False).sort_index()


def names(task):
    return [name.replace("_", " ") for name in classes(task).index]


def gold(task, count, seed):
    return classes(task).index.get_indexer(few_labels(task, count, seed)[task.labels[-1]])


def score(task, codes):
    return task.score(classes(task).iloc[codes])


def best(scored):
    """The highest mean score of any setting, from (setting, score) pairs."""
    scores = defaultdict(list)
    for setting, value in scored:
        scores[setting].append(value)
    return max(float(np.mean(values)) for values in scores.values())


def bfloat16():
    # Cached casts of the weights would go stale in training.
    return torch.autocast("cpu", torch.bfloat16, cache_enabled=False)


@functools.cache
def _embedded(texts):
    from sentence_transformers import SentenceTransformer

    pieces, owners = [], []
    for row, words in enumerate(map(str.split, texts)):
        for start in range(0, max(len(words), 1), 180):
            pieces.append(" ".join(words[start : start + 180]))
            owners.append(row)
    with bfloat16():
        vectors = SentenceTransformer(ENCODER, device="cpu").encode(pieces)
    return normalize(pd.DataFrame(vectors).groupby(np.array(owners)).mean())


def embedded(texts):
    """A long text's vector is the mean of its pieces'."""
    return _embedded(tuple(texts))


# Rules of thumb


def fires(condition, table):
    column, test, operand = condition.split(" ", 2)
    if test in ("<", ">"):
        return table.eval(condition).to_numpy()
    if test == "matches":
        pattern = operand[1:-1]
    else:
        values = [value.strip(' "') for value in operand.strip("{}").split(",")]
        if test == "in":
            return table[column].isin(values).to_numpy()
        pattern = rf"\b({'|'.join(map(re.escape, values))})\b"
    compiled = re2.compile(f"(?i){pattern}")  # Python's own engine may backtrack without end
    return np.array([compiled.search(text) is not None for text in table[column]])


def votes(task, table):
    """(rows, rules): the class that each rule votes for."""
    code = classes(task).index.get_loc
    rules = re.findall(r"^soft: (.+) -> \w+ = (\w+)$", task.rules_text, re.MULTILINE)
    assert len(rules) == task.rules_text.count("\nsoft:")
    return np.stack([np.where(fires(test, table), code(value), NONE) for test, value in rules], 1)


def winners(support):
    """Each row's best supported class, unless there is a tie."""
    top = np.isclose(support, support.max(axis=1, keepdims=True))
    return np.where(top.sum(axis=1) == 1, support.argmax(axis=1), NONE)


def directly(task, support):
    """Scores for the test rows' support. Ties, and rows with no vote, go to each class in turn."""
    for default, nudge in enumerate(1e-6 * np.eye(support.shape[1])):
        yield default, score(task, (support + nudge).argmax(axis=1))


def features(task):
    """Of the training rows and of the test rows."""
    if "text" not in task.train:
        table = pd.get_dummies(task.features(pd.concat([task.train, task.test])))
        parts = table[: len(task.train)], table[len(task.train) :]
        return list(map(StandardScaler().fit(parts[0]).transform, parts))
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(task.train.text)
    parts = task.train.text, task.test.text
    return [sparse.hstack([embedded(part), words.transform(part)], "csr") for part in parts]


def regressions(task, points, voted, known):
    """Scores of logistic regression on the voted classes, which known labels override."""
    commonest = np.bincount(voted[voted != NONE]).argmax()
    defaults = (NONE, commonest) if task.rare_class else (NONE,)
    weights = (1, 10) if (known != NONE).any() else (1,)
    grid = itertools.product(defaults, weights, (0.1, 1, 10), (None, "balanced"))
    for setting in grid:
        default, weight, c, balance = setting
        targets = np.where(known != NONE, known, np.where(voted != NONE, voted, default))
        rows = targets != NONE
        if len(set(targets[rows])) == 1:  # a label model can collapse
            yield setting, score(task, np.full(len(task.test), commonest))
            continue
        model = LogisticRegression(C=c, class_weight=balance, tol=1e-3)
        model.fit(points[0][rows], targets[rows], np.where(known != NONE, weight, 1)[rows])
        yield setting, score(task, model.predict(points[1]))


def majority_vote(task, count):
    codes = np.arange(len(classes(task)))
    train, test = ((votes(task, t)[..., None] == codes).sum(1) for t in (task.train, task.test))
    points, scored = features(task), []
    for seed in SEEDS if count else SEEDS[:1]:
        scored += regressions(task, points, winners(train), gold(task, count, seed))
    return {
        "majority vote": best(directly(task, test)),
        "majority vote, regression": best(scored),
    }


def snorkel(task, count, with_shares):
    """The two settings that do best directly go on to the regression."""
    from snorkel.labeling.model import LabelModel

    train, test = votes(task, task.train), votes(task, task.test)
    balance = (percents(task) / percents(task).sum()).to_numpy() if with_shares else None
    models, scores = defaultdict(list), {}
    for position, setting in enumerate(SNORKEL):
        for seed in SEEDS:
            model = LabelModel(len(classes(task)), verbose=False)
            model.fit(train, class_balance=balance, seed=seed, progress_bar=False, **setting)
            models[position].append(model)
        supports = [model.predict_proba(test) for model in models[position]]
        scores[position] = best(pair for each in supports for pair in directly(task, each))

    points, scored = features(task), []
    for position in sorted(scores, key=scores.get)[-2:]:
        for seed, model in zip(SEEDS, models[position], strict=True):
            voted = np.where((train != NONE).any(axis=1), winners(model.predict_proba(train)), NONE)
            found = regressions(task, points, voted, gold(task, count, seed))
            scored += [((position, setting), value) for setting, value in found]
    return {"Snorkel": max(scores.values()), "Snorkel, regression": best(scored)}


# Class names


def similarities(task, name):
    """(test rows, classes), under each template, with and without centring."""
    rows, mean = embedded(task.test.text), embedded(task.train.text[:2000]).mean(axis=0)
    for template in ("{}", "This text is about {}.", "This example is {}.", TEMPLATE[name]):
        anchors = embedded(map(template.format, names(task)))
        yield rows @ anchors.T
        yield (rows - mean) @ normalize(anchors - anchors.mean(axis=0)).T


def nearest_name(task, name):
    """The similarities that score best."""
    return max(similarities(task, name), key=lambda each: score(task, each.argmax(axis=1)))


def sample(task, name):
    """The test rows that the entailment model is scored on."""
    return np.random.RandomState(0).permutation(len(task.test))[: SAMPLE[name]]


@torch.inference_mode()
def entailed(pairs):
    """The logit of entailment for each (text, hypothesis), as in the zero-shot pipeline."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(ENTAILMENT)
    model = AutoModelForSequenceClassification.from_pretrained(ENTAILMENT, dtype=torch.bfloat16)
    lengths = [len(tokens) for tokens in tokenizer(pairs).input_ids]
    logits = np.empty(len(pairs))
    for batch in np.array_split(np.argsort(lengths), 1 + sum(lengths) // 1000):
        tokens = tokenizer([pairs[i] for i in batch], padding=True, return_tensors="pt")
        output = model(**tokens, use_cache=False).logits
        logits[batch] = output[:, model.config.label2id["entailment"]].float().numpy()
    return logits


def entailment(task, name):
    """On a sample, and on a text's last 200 words. Of many classes, only the nearest are tried."""
    rows, words = sample(task, name), np.array(names(task))
    if len(words) > 10:
        tried = np.argsort(-nearest_name(task, name)[rows], axis=1)[:, :SHORTLIST]
    else:
        tried = np.tile(np.arange(len(words)), (len(rows), 1))
    task = replace(task, test=task.test.iloc[rows])
    texts = [" ".join(text.split()[-200:]) for text in task.test.text]
    scores = []
    for template in ("This example is {}.", TEMPLATE[name]):
        by_row = zip(texts, words[tried], strict=True)
        pairs = [(text, template.format(word)) for text, each in by_row for word in each]
        logits = entailed(pairs).reshape(tried.shape)
        # Centring undoes the model's liking for some names, where every row has the same ones.
        for each in [logits] if len(words) > 10 else [logits, logits - logits.mean(axis=0)]:
            scores.append(score(task, tried[np.arange(len(rows)), each.argmax(axis=1)]))
    return max(scores)


def setfit_scores(task, count, seed):
    """The body trains once, on templated names and any labels. The head has a grid."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments, get_templated_dataset

    # SetFit's guide gives a class 8 copies with no labels. Its default, beside labels, is 2.
    made = get_templated_dataset(candidate_labels=names(task), sample_size=1)
    copies, known = 2 if count else 8, gold(task, count, seed)
    texts = [*task.train.text[known != NONE], *list(made["text"]) * copies]
    targets = [*known[known != NONE].tolist(), *list(made["label"]) * copies]
    model = SetFitModel.from_pretrained(ENCODER, device="cpu")
    with tempfile.TemporaryDirectory() as folder, bfloat16():
        quiet = {"report_to": "none", "save_strategy": "no", "show_progress_bar": False}
        steps = min(SETFIT_STEPS, len(texts) ** 2 // 16)  # about an epoch, of 16 pairs a step
        arguments = TrainingArguments(folder, max_steps=steps, seed=seed, **quiet)
        examples = Dataset.from_dict({"text": texts, "label": targets})
        with contextlib.redirect_stdout(sys.stderr):
            Trainer(model, arguments, train_dataset=examples).train()
        tuned = model.encode(texts), model.encode(list(task.test.text))
    # Training the body can do harm, so leaving it alone is a setting too.
    bodies = {"tuned": tuned, "frozen": (embedded(texts), embedded(task.test.text))}
    sizes = (len(texts), count) if count else (len(texts),)  # with the names, and without
    for setting in itertools.product(bodies, sizes, (1, 10, 100), (None, "balanced")):
        body, size, c, balance = setting
        head = model.model_head.set_params(C=c, class_weight=balance)
        head.fit(bodies[body][0][:size], targets[:size])
        yield setting, score(task, head.predict(bodies[body][1]))


def setfit(task, count):
    return best(pair for seed in SEEDS for pair in setfit_scores(task, count, seed))


def peers(folders, name, count, with_shares):
    """Scores by peer. With shares, only of those that use them; see `run_peers` for the rest."""
    warnings.simplefilter("ignore")
    task, scores = load(folders, name), {}
    if "\nsoft:" in task.rules_text:
        if not with_shares:
            scores |= majority_vote(task, count)
        scores |= snorkel(task, count, with_shares)
    if "text" in task.train and not with_shares:
        if count == 0:
            scores["nearest name"] = score(task, nearest_name(task, name).argmax(axis=1))
            scores["entailment"] = entailment(task, name)
        scores["SetFit"] = setfit(task, count)
    print(name, count, with_shares, scores, file=sys.stderr)
    return scores


def run_peers(folders, options):
    """Scores by run and peer. A peer that can't use labels or shares keeps its score without."""
    folders = tuple(str(Path(folder).resolve()) for folder in folders)  # one key for kept runs
    found = run_all(peers, folders, RUNS, options)
    return {run: found[run[0], 0, False] | found[*run[:2], False] | found[run] for run in RUNS}
