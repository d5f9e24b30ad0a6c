"""What else one could install. Each peer yields its predictions under each of its settings."""

import graphlearning
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC


def views(table):
    """The features standardised, and in their own units with one common scale."""
    numbers = pd.get_dummies(table).astype(np.float32)
    raw = numbers.fillna(numbers.mean()).to_numpy()
    raw = raw - raw.mean(axis=0)
    return {"standardised": StandardScaler().fit_transform(raw), "raw": raw / raw.std()}


def neighbours(features, metric):
    points = normalize(features) if metric == "cosine" else features
    distances, positions = NearestNeighbors(n_neighbors=21).fit(points).kneighbors(points)
    return positions, distances + 1e-6


def inductive(features, classes, tests):
    """`classes` has −1 for unlabelled. The last `tests` rows are the test set."""
    train, test, known = features[:-tests], features[-tests:], classes[:-tests]
    labelled = train[known >= 0], known[known >= 0]
    for c in (0.01, 0.1, 1, 10):
        model = LogisticRegression(C=c, max_iter=300).fit(*labelled)
        yield "logistic regression", c, model.predict(test)
    for c in (1, 10, 100):
        yield "SVM", c, SVC(C=c).fit(*labelled).predict(test)
    for share in ("sqrt", 0.3):
        model = ExtraTreesClassifier(200, max_features=share, random_state=0).fit(*labelled)
        yield "extra trees", share, model.predict(test)
    for c, threshold in [(0.1, 0.6), (1, 0.9)]:
        base = LogisticRegression(C=c, max_iter=60)
        model = SelfTrainingClassifier(base, threshold=threshold, max_iter=4).fit(train, known)
        yield "self-training", (c, threshold), model.predict(test)


def transductive(found, classes, tests):
    """These peers get the test rows' features too, as more unlabelled rows."""
    (positions, distances), size = found, len(classes)
    labelled = np.flatnonzero(classes >= 0)
    seen, codes, counts = np.unique(classes[labelled], return_inverse=True, return_counts=True)
    for count, alpha in [(7, 0.9), (20, 0.5)]:
        starts = np.arange(size + 1) * count
        edges = csr_matrix(
            (np.ones(size * count), positions[:, :count].ravel(), starts), (size,) * 2
        )
        model = LabelSpreading(lambda *_, edges=edges: edges + edges.T, alpha=alpha)
        model.fit(np.zeros((size, 1)), classes)
        yield "label spreading", (count, alpha), model.transduction_[-tests:]
    weights = graphlearning.weightmatrix.knn(None, 10, knn_data=(positions, distances))
    for name, model in [
        ("Laplace", graphlearning.ssl.laplace(weights, tol=1e-3)),
        ("Poisson", graphlearning.ssl.poisson(weights, solver="gradient_descent", max_iter=100)),
    ]:
        scores = model.fit(labelled, codes)[-tests:]
        yield name, "as labelled", seen[scores.argmax(axis=1)]
        # The same weight for each class, however many labels it has.
        yield name, "balanced", seen[(scores / counts).argmax(axis=1)]
