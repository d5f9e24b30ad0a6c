"""The learner for pictures, on clusters that lie in a few directions of many."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import semiprior as sp
from semiprior.data.dataset import Dataset
from semiprior.data.subsample import LIMITS
from semiprior.evidence.labels import Labels
from semiprior.features.kinds import TableFeatures
from semiprior.learners.subspace import SubspaceSelfTraining
from semiprior.training.run import Run

SPACE = LIMITS.space(sp.Rules.parse("label y in {a, b, c, d}"), 100)


def clusters(sizes, seed):
    classes = np.repeat(np.arange(4), sizes)
    points = np.random.default_rng(seed).normal(size=(len(classes), 128)) + 4 * np.eye(128)[classes]
    return points.astype(np.float32), classes


def predictor(points, classes, labelled):
    known, centre = torch.full((len(classes), 1), -1), points.mean(0)
    known[labelled, 0] = torch.from_numpy(classes[labelled])
    x = replace(TableFeatures.of(torch.from_numpy(points - centre), None), is_picture=True)
    with Run(0).started() as run:
        model = SubspaceSelfTraining().fit(Dataset(SPACE, x, (Labels(SPACE, known),)), run)
    return lambda new: model(torch.from_numpy(new - centre))


def firsts(classes, counts):
    return np.concatenate([np.flatnonzero(classes == c)[:n] for c, n in enumerate(counts)])


@pytest.mark.parametrize(
    ("sizes", "counts"),
    [
        pytest.param([100] * 4, [2] * 4, id="even"),
        # Equal shares would cap this at 72.5%.
        pytest.param([210, 70, 60, 60], [8] * 4, id="labelled by class"),
        pytest.param([300, 40, 30, 30], [30, 4, 3, 3], id="labelled at random"),
    ],
)
def test_unlabelled_rows_halve_the_errors_of_a_probe(sizes, counts):
    (points, classes), (new, truth) = clusters(sizes, 0), clusters(sizes, 1)
    labelled = firsts(classes, counts)
    right = (predictor(points, classes, labelled)(new).argmax(1).numpy() == truth).mean()
    probe = LogisticRegression().fit(points[labelled], classes[labelled]).score(new, truth)
    assert 1 - right < (1 - probe) / 2


@pytest.mark.parametrize("sizes", [[1, 1, 0, 0], [3, 3, 3, 0]])
def test_a_handful_of_rows_and_a_class_that_none_shows(sizes):
    points, classes = clusters(sizes, 0)
    logits = predictor(points, classes, np.arange(len(classes)))(points)
    assert logits.isfinite().all() and logits.argmax(1).tolist() == classes.tolist()
