"""MNIST from 100 labels, with default settings and no pretrained network.

python benchmarks/mnist.py FOLDER_OF_TASKS
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from tasks import SEEDS, mnist_arrays, print_table

import semiprior as sp


def row_for(arrays, method):
    images, digits, test_images, test_digits = arrays
    scores, seconds = [], []
    for seed in SEEDS:
        few = digits.astype(int)
        few[np.random.RandomState(seed).permutation(len(few))[100:]] = -1
        start = time.perf_counter()
        model = sp.SemiSupervisedClassifier(method=method, random_state=seed).fit(images, few)
        seconds.append(time.perf_counter() - start)
        scores.append(100 * model.score(test_images, test_digits))
        print(method, seed, f"{scores[-1]:.2f} {seconds[-1]:.0f} s", file=sys.stderr)
    figures = [f"{score:.2f}" for score in (*scores, np.mean(scores))]
    return [f"`{method}`", *figures, f"{max(seconds):.0f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    arrays = mnist_arrays(parser.parse_args().folder)
    header = ["Method", *(f"Seed {seed}" for seed in SEEDS), "Mean", "Seconds"]
    print_table(header, (row_for(arrays, method) for method in ("auto", "supervised")))
