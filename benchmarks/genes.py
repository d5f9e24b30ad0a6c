"""Gene functions in two hierarchies, beside C-HMCNN's published scores.

python benchmarks/genes.py FOLDER_OF_TASKS [--seeds 0 1 2]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from tasks import SEEDS, print_table

import semiprior as sp

PUBLISHED = {"FUN": 0.255, "GO": 0.413}
# Every gene has the ontology's three roots, so they are not scored.
ROOTS = {"GO0003674", "GO0005575", "GO0008150"}


def row_for(folder, name, seeds):
    files = [folder / f"cellcycle_{name}.{part}.arff" for part in ("train", "valid", "test")]
    rules, tables = sp.Rules.load(files[0]), [sp.read_table(file) for file in files]
    train, test = pd.concat(tables[:2], ignore_index=True), tables[2]
    scored = [label for label in rules.labels if label not in ROOTS]
    scores, seconds = [], []
    for seed in seeds:
        start = time.perf_counter()
        model = sp.SemiSupervisedClassifier(rules, random_state=seed)
        model.fit(train.drop(columns=rules.labels), train[rules.labels])
        seconds.append(time.perf_counter() - start)
        chances = model.predictions(test, decode=False).probabilities
        predicted = np.stack([chances[label][:, 1] for label in scored], axis=1)
        scores.append(average_precision_score(test[scored].to_numpy().ravel(), predicted.ravel()))
    score = f"{np.mean(scores):.4f}"
    return [name, rules.evaluator, score, str(PUBLISHED[name]), f"{max(seconds):.0f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    arguments = parser.parse_args()
    genes = arguments.folder / "genes"
    header = ["Hierarchy", "Evaluator", "`auto`", "C-HMCNN, as published", "Seconds"]
    print_table(header, (row_for(genes, name, arguments.seeds) for name in PUBLISHED))
