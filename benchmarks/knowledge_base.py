"""Knowledge-base completion: which relations hold between two entities, by micro F1.

python benchmarks/knowledge_base.py FOLDER_OF_TASKS [--jobs 2] [--keep FOLDER]
"""

import argparse
import sys
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from runs import add_run_options, run_all
from sklearn.metrics import f1_score, precision_recall_curve
from tasks import SEEDS, Task, from_folder, print_table, spread

import semiprior as sp

WAYS = ["`auto`", "With learnt rules", "Without unlabelled pairs"]
CASES = {("umls", 1000): WAYS, ("umls", 5000): WAYS[:2], ("kinships", 3000): WAYS[:1]}
# ComplEx's dimensions, and the weight of its N3 regulariser.
SETTINGS = [(32, 0.3), (32, 0.6), (32, 1.2), (32, 2.4), (64, 0.6)]


@cache
def kinships():
    """Alyawarra kinship terms (Denham; Kemp et al.), from PyKEEN. 3,000 pairs are the test set."""
    from pykeen.datasets import Kinships

    triples = np.concatenate([each.triples for each in Kinships().factory_dict.values()])
    table = pd.crosstab([triples[:, 0], triples[:, 2]], triples[:, 1]).rename_axis(columns=None)
    rules = sp.Rules.parse(f"label {', '.join(table.columns)}")
    table = table.rename_axis(["subject", "object"]).reset_index()
    table = table.iloc[np.random.RandomState(99).permutation(len(table))].reset_index(drop=True)
    return Task(rules, table[:-3000], table[-3000:])


def load(folder, name):
    return kinships() if name == "kinships" else from_folder(folder / name)


def ours(folder, name, count, seed, way):
    task, start = load(folder, name), time.process_time()
    pairs, labels, rules = task.features(task.train), task.few_labels(count, seed), task.rules
    if way == "With learnt rules":
        rules = sp.Rules.parse(sp.learn_rules(labels).text)
    if way == "Without unlabelled pairs":
        pairs, labels = pairs[labels.notna().any(axis=1)], labels.dropna()
    model = sp.SemiSupervisedClassifier(rules, random_state=seed).fit(pairs, labels)
    predicted = np.asarray(model.predict(task.features(task.test))).astype(int)
    score = 100 * f1_score(task.test[rules.labels], predicted, average="micro")
    seconds = time.process_time() - start
    print(name, count, seed, way, score, model.verdict_.chosen, f"{seconds:.0f} s", file=sys.stderr)
    return score


def complex_peer(folder, name, count, seed, setting):
    """PyKEEN's ComplEx, taught every relation of the labelled pairs, true or false."""
    from pykeen.models import ComplEx
    from pykeen.triples import KGInfo

    task, (size, weight) = load(folder, name), setting
    known = task.train[task.few_labels(count, seed).notna().any(axis=1)]
    names = pd.Index(sorted({*task.train.subject, *task.train.object}))
    pairs, tested = (
        torch.tensor(np.c_[names.get_indexer(each.subject), names.get_indexer(each.object)])
        for each in (known, task.test)
    )
    truth = torch.tensor(known[task.rules.labels].to_numpy()).float()
    small = partial(torch.nn.init.normal_, std=0.3)
    model = ComplEx(
        triples_factory=KGInfo(len(names), truth.shape[1], create_inverse_triples=False),
        embedding_dim=size,
        entity_initializer=small,
        relation_initializer=small,
        regularizer=None,
        random_seed=seed,
    )
    entities, relations = model.entity_representations[0], model.relation_representations[0]
    offsets = truth.mean(0).logit(1e-4).requires_grad_()  # most relations are rare
    optimiser, steps = torch.optim.Adam([*model.parameters(), offsets], 0.05), 300
    for step in range(steps):
        at = torch.randint(len(pairs), (256,))
        scores = model.score_r(pairs[at]) + offsets
        loss = torch.nn.functional.binary_cross_entropy_with_logits(scores, truth[at]) * len(
            offsets
        )
        cubes = sum(each(None).abs().pow(3).sum() for each in (entities, relations))
        optimiser.zero_grad()
        (loss + weight * cubes / count).backward()
        optimiser.param_groups[0]["lr"] = 0.05 * min(1, 2 * (1 - step / steps))
        optimiser.step()
    with torch.no_grad():
        scores = (model.score_r(tested) + offsets).numpy().ravel()
    precision, recall, _ = precision_recall_curve(
        task.test[task.rules.labels].to_numpy().ravel(), scores
    )
    score = 100 * np.max(2 * precision * recall / (precision + recall + 1e-12))
    print(name, count, seed, setting, score, file=sys.stderr)
    return score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    add_run_options(parser)
    arguments = parser.parse_args()

    def scores(function, case, options, seeds=SEEDS):
        runs = [(*case, seed, option) for option in options for seed in seeds]
        return [*run_all(function, arguments.folder, runs, arguments).values()]

    rows = []
    for case, ways in CASES.items():
        own = [spread(scores(ours, case, [way])) if way in ways else "" for way in WAYS]
        best = SETTINGS[np.argmax(scores(complex_peer, case, SETTINGS, SEEDS[:1]))]
        rows.append([f"{case[0]} : {case[1]:,}", *own, spread(scores(complex_peer, case, [best]))])
    print_table(["Task : labels", *WAYS, "ComplEx"], rows)


if __name__ == "__main__":
    import knowledge_base  # so that the processes and the kept runs know its functions by one name

    knowledge_base.main()
