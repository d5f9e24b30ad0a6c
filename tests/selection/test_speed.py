"""What makes a fit quick changes nothing else: cores, heats, gradients by hand and kept graphs."""

import threading

import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs

import semiprior as sp
from semiprior.features import graph, neighbours
from semiprior.features.graph import SELF_LOOP, Graph
from semiprior.inference.cores import Cache
from semiprior.inference.listed import label_space
from semiprior.learners import words
from semiprior.models.mlp import Perceptron
from semiprior.progress import Progress
from semiprior.selection.cross_validation import cross_fit
from semiprior.selection.plan import RACING_SECONDS, Plan
from semiprior.selection.splits import splits_of
from semiprior.training.loop import Batches
from semiprior.training.method import Method
from semiprior.training.run import Run
from tests.animals import LABELS, RULES, animals
from tests.datasets import read


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.slow
def test_two_cores_give_the_model_of_one(threads):
    X, y = make_blobs(150, 4, centers=3, cluster_std=6, random_state=0)
    y, state, found = np.where(np.arange(150) < 30, y, -1), torch.get_rng_state(), []
    for count in (1, 2):
        threads(count)
        model = sp.SemiSupervisedClassifier(steps=20, random_state=0).fit(X, y)
        found.append((model.held_out_.outputs, model.logits(X)))
        assert torch.get_num_threads() == count and torch.get_rng_state().equal(state)
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-3)


def test_an_error_in_one_task_ends_the_others(threads):
    started = threading.Event()

    def endless(run):
        started.set()
        while True:
            run.progress.advance(0)

    def failing(_):
        assert started.wait(30)
        raise sp.DataError("the cause")

    threads(2)
    with pytest.raises(sp.DataError, match="the cause"):
        Run(0).tasks([endless, failing], [2, 1], at_once=True)


def test_a_task_that_waits_for_a_shared_result_lends_its_core(threads):
    memory, third_ran, makers = Cache(), threading.Event(), []

    def make():
        makers.append(1)
        return third_ran.wait(30)

    threads(2)
    tasks = [lambda _: memory.once("key", make)] * 2 + [lambda _: third_ran.set()]
    assert Run(0).tasks(tasks, [3, 2, 1], at_once=True) == [True, True, None] and makers == [1]


class Reads:
    """Its logit is one column, whatever the labels."""

    def __init__(self, name, column):
        self.name, self.column, self.fits = name, column, 0

    def cost(self, data):
        return 1.0

    def fit(self, data, run):
        self.fits += 1
        model = torch.nn.Linear(3, 1, bias=False).requires_grad_(False)
        model.weight.copy_(torch.eye(3)[self.column])
        return model


@pytest.mark.parametrize(("rows", "fits"), [(1000, [5, 5, 1]), (100, [5, 5, 5])])
def test_only_a_learner_that_adds_nothing_drops_out_and_only_on_enough_rows(rows, fits):
    X = np.random.default_rng(0).normal(size=(rows, 3))
    data, _ = read(X, 3 * X[:, 0] + X[:, 1] > 0)
    learners = [Reads(name, at) for at, name in enumerate(["best", "helpful", "useless"])]
    plan = Plan(learners, splits_of(data, Run(0)), racing_seconds=RACING_SECONDS)
    found = cross_fit(plan, data, Run(0))
    assert [each.fits for each in learners] == fits and len(found.given.rows) == rows
    assert len(found.of_all.names) == 3 and len(found.of_all.folds) == fits[2]


@pytest.mark.parametrize(("seconds", "fits"), [(1.0, 5), (20.0, 1)])
def test_a_costly_learner_needs_more_of_the_say(seconds, fits):
    X = np.random.default_rng(0).normal(size=(1000, 3))
    data, _ = read(X, 5 * X[:, 0] + X[:, 1] > 0)
    learners = [Reads("best", 0), Reads("slight", 1)]
    learners[1].cost = lambda _: seconds
    cross_fit(Plan(learners, splits_of(data, Run(0)), racing_seconds=RACING_SECONDS), data, Run(0))
    assert [each.fits for each in learners] == [5, fits]


@pytest.mark.parametrize("rules", [RULES, "\n".join(RULES.splitlines()[1:4])])
def test_gradients_by_hand_are_those_of_autograd(rules):
    frame = animals(40, 12)
    how = sp.SemiSupervisedClassifier(sp.Rules.parse(rules))._options(Run(0), "auto")
    data, _ = read(frame.drop(columns=["id", *LABELS]), frame[LABELS], how)
    objective = Method(sp.Recipe(), 0.7).objective(data)
    network = Perceptron([data.x.values.shape[1], 8, 8, data.space.width], dropout=0.3)
    objective.refresh(network(data.x.values).detach(), True)
    rows = torch.cat([data.labelled, data.blank])
    before = torch.cat([data.labelled.flip(0), data.blank.flip(0)])
    _, gradients = objective.gradients(Batches(torch.stack([before, rows], 1), 12, [0.1, 0.5]))
    with torch.random.fork_rng():
        network.set_gradients(data.x.values[rows], gradients)
    ours, theirs = network(data.x.values[rows]).split([12, 28])
    loss = objective.loss(ours, data.labelled, theirs, data.blank, 0.5)
    weights = [*network.parameters()]
    torch.testing.assert_close([x.grad for x in weights], [*torch.autograd.grad(loss, weights)])


def test_words_by_batches_come_near_the_whole_search(words_alone, monkeypatch):
    frame = animals(300).assign(note=lambda rows: "it is a " + rows.kind)
    how = sp.SemiSupervisedClassifier(text="note")._options(Run(0), "auto")
    data, _ = read(frame[["note"]], frame.kind + "s", how)
    features = data.x.for_models(torch.arange(300))
    chances = [words.WordRegression().fit(data, Run(0))(features).softmax(1)]
    for name, value in [("_needs_adam", lambda _: True), ("_BATCH", 100), ("_EPOCHS", 200)]:
        monkeypatch.setattr(words, name, value)
    chances.append(words.WordRegression("by batches").fit(data, Run(0))(features).softmax(1))
    torch.testing.assert_close(*chances, rtol=0, atol=0.01)


@pytest.mark.parametrize("most_spanning", [0, 1000])
def test_words_reach_the_weights_of_logistic_regression(words_alone, monkeypatch, most_spanning):
    frame = animals(24).assign(
        note=lambda rows: [f"{x} {at // 2}{x}" for at, x in rows.kind.items()]
    )
    frame["note"] += [f" w{at} w{at + 1} w{at + 2}" for at in range(24)]
    how = sp.SemiSupervisedClassifier(text="note")._options(Run(0), "auto")
    data, _ = read(frame[["note"]], frame.kind + "s", how)
    monkeypatch.setattr(words, "_MOST_ROWS_FOR_SPAN", most_spanning)
    model = words.WordRegression().fit(data, Run(0))
    # At the optimum, each weight is the variance times its column's product with the errors.
    errors = data.targets - model(data.x.for_models(torch.arange(24))).softmax(1)
    wanted = words.VARIANCE * data.x.values.T @ errors / data.x.values.shape[1]
    torch.testing.assert_close(model.by_column, wanted, rtol=0, atol=0.02 * wanted.abs().max())


def test_a_label_that_settles_the_others_gives_the_classes_their_order():
    pairs = [f"fine = {fine} -> coarse = {fine * 7 % 3}" for fine in range(40)]
    text = ["label coarse in 0..2", "label fine in 0..39", "label odd", "odd <-> coarse = 1"]
    space = label_space(sp.Rules.parse("\n".join(text + pairs)), 100)
    logits = torch.randn(600, space.width, generator=torch.Generator())
    assert space.classes[:, 1].tolist() == [*range(40)]
    torch.testing.assert_close(space.scores(logits), logits @ space.vectors.T)
    torch.testing.assert_close(space.marginals(logits[:, :40]), logits[:, :40] @ space.vectors)


def test_smoothing_in_blocks_of_columns_is_the_dense_product(monkeypatch):
    monkeypatch.setattr("semiprior.features.graph._CELLS", 1)
    values, held = torch.rand(50, 70, generator=torch.Generator()), torch.tensor([3, 41])
    graph = Graph.of(values[:, :3])
    edges = torch.zeros(50, 50).scatter(1, graph.neighbours, graph.closeness)
    edges, wanted = edges + edges.T + SELF_LOOP * torch.eye(50), values
    for _ in range(3):
        wanted = 0.8 * edges @ wanted / edges.sum(1, keepdim=True) + 0.2 * values
        wanted[held] = values[held]
    torch.testing.assert_close(graph.smoothed(values, 0.8, 3, held), wanted)


def test_neighbours_are_exact_and_are_searched_for_once(monkeypatch):
    points = neighbours.directions(torch.randn(3100, 5, generator=torch.Generator()))
    monkeypatch.setattr(graph, "_LEAST_WORK", 0)
    first = graph.cached_neighbours(points)
    cosines = points @ points.T
    torch.testing.assert_close(cosines.gather(1, first[0]), cosines.topk(11).values[:, 1:])
    monkeypatch.setattr(graph, "nearest", lambda *_, **__: (first[0][:1], first[1][:1]))
    torch.testing.assert_close(graph.cached_neighbours(points), first)
    assert len(graph.cached_neighbours(points.flip(0))[0]) == 1


def test_progress_names_the_stage_and_the_time_left(capsys, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("semiprior.progress.time.monotonic", lambda: now[0])
    with Progress("Training", 1) as progress:
        progress.describe("fold 1 of 5")
        now[0] = 90.0
        progress.branch(0.5).reach(0.4)
    assert capsys.readouterr().err == "Training ...\nTraining: fold 1 of 5, about 6 min left ...\n"
