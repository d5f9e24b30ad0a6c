"""Choosing the rows that a teacher is asked about, and turning its answers into judgements."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.errors import DataError, SemipriorError, counted
from semiprior.evidence.judgements import Judgements
from semiprior.features.embeddings import Embedded
from semiprior.features.encoder import Encoder
from semiprior.features.facility_location import greedy_facility_location
from semiprior.features.neighbours import spaced
from semiprior.features.words import Bag, texts_of
from semiprior.inference.listed import Listed
from semiprior.logic.core.columns import Column
from semiprior.teacher.asking import Teacher
from semiprior.teacher.questions import Option, Question

TEACHER = "the teacher"
_MOST_CANDIDATES, _MOST_CHARACTERS = 5000, 4000
# A local model scores each option apart, so it sees only those whose descriptions are nearest.
_SHORTLIST = 8


class _Topic(NamedTuple):
    """What one question asks: a label's values, or several yes/no labels. `states` are theirs."""

    labels: list[Column]
    states: list[int]
    options: list[Option]


def teacher_judgements(
    teacher: Teacher, data: Dataset, table: pd.DataFrame, encoder: Encoder
) -> tuple[Judgements, ...]:
    """`table` has the dataset's rows. The teacher sees their features, and never their labels."""
    rows = _chosen_rows(data, teacher.rows)
    texts, topics = _in_words(table.iloc[rows.numpy()], encoder), [*_topics(data)]
    asked = [
        (row, [topic.states[at] for at in kept], _question(text, topic, kept))
        for topic in topics
        for row, text, kept in zip(
            rows.tolist(), texts, _shortlists(teacher, data, rows, topic), strict=True
        )
    ]
    answers = teacher.answers([question for *_, question in asked])
    _check_answered(answers)
    chances = np.zeros((len(data), data.space.layout.states), np.float32)
    yeses = [at for topic in topics if topic.labels[0].is_yes_no for at in topic.states]
    for (row, states, _), answer in zip(asked, answers, strict=True):
        if not np.isnan(answer).any():
            chances[row, states] = answer[: len(states)]
            if states[0] in yeses:  # each no stands before its yes
                chances[row, np.subtract(yeses, 1)] = 1 - chances[row, yeses]
    spans = data.space.layout.spans
    return tuple(
        Judgements(
            x.name,
            spans[x.name],
            (TEACHER,),
            scipy.sparse.csr_array(chances[:, spans[x.name]]),
            True,
        )
        for topic in topics
        for x in topic.labels
    )


def _chosen_rows(data: Dataset, count: int) -> Tensor:
    """Rows that stand for the table; and up to a quarter with labels, to score the teacher on.

    The first part depends on no label or seed, so a refit finds its answers in the cache.
    """
    if len(data) <= count:
        return torch.arange(len(data))
    candidates = spaced(torch.arange(len(data)), max(_MOST_CANDIDATES, count))
    points = data.x.points()[candidates]
    typical = candidates[
        greedy_facility_location(points, torch.ones(len(points)), points[:0], count)
    ]
    scored = data.labelled[data.design.are_fair(data.labelled)]
    scored = spaced(scored, count // 4) if count >= 4 else scored[:0]
    return torch.cat([scored, typical[~torch.isin(typical, scored)]])[:count]


def _in_words(table: pd.DataFrame, encoder: Encoder) -> list[str]:
    used = [each for each in encoder.features or [] if each.width]
    used = [each for each in used if not (isinstance(each, Embedded) and each.medium == "image")]
    if not used:
        raise DataError("a teacher reads text and a table's cells, and these rows have neither.")
    cells = {each.name: texts_of(table, each.name, np.arange(len(table))) for each in used}
    if len(used) == 1 and isinstance(used[0], Embedded | Bag):
        return [text[:_MOST_CHARACTERS] for text in cells[used[0].name]]
    by_row = (zip(cells, row, strict=True) for row in zip(*cells.values(), strict=True))
    return [
        "; ".join(f"{name}: {cell[:_MOST_CHARACTERS]}" for name, cell in row if cell)
        for row in by_row
    ]


def _topics(data: Dataset) -> Iterator[_Topic]:
    space, knowledge = data.space, data.rules.knowledge
    labels = [column for column in data.rules.theory.declared if column.is_label]
    if isinstance(space, Listed):  # in a taxonomy, the finest label settles the others
        values = [len(each.unique()) for each in space.labels(space.classes).T]
        finest = [x for x, count in zip(labels, values, strict=True) if count == space.size > 2]
        labels = finest[:1] or labels

    def option(label: Column, value: object, name: str) -> Option:
        said = [x.text for x in knowledge.descriptions if (x.label, x.value) == (label.name, value)]
        is_rest = knowledge.catch_alls.get(label.name) == value
        return Option(name.replace("_", " "), "none of the others" if is_rest else "; ".join(said))

    for label in (each for each in labels if not each.is_yes_no):
        span, options = (
            space.layout.spans[label.name],
            [option(label, x, str(x)) for x in label.values],
        )
        yield _Topic([label], [*range(span.start, span.stop)], options)
    if flags := [each for each in labels if each.is_yes_no]:
        states = [space.layout.spans[each.name].start + 1 for each in flags]
        yield _Topic(flags, states, [option(each, True, each.name) for each in flags])


def _shortlists(teacher: Teacher, data: Dataset, rows: Tensor, topic: _Topic) -> list[list[int]]:
    descriptions, every = data.hints.descriptions, [*range(len(topic.states))]
    if teacher.url or descriptions is None or len(every) <= _SHORTLIST:
        return [every] * len(rows)
    vectors = descriptions.vectors[topic.states]
    nearness = data.x.values[rows][:, descriptions.columns] @ vectors.T
    nearness[:, ~vectors.any(1)] = torch.inf  # a value with no description is always offered
    count = min(len(every), _SHORTLIST + int((~vectors.any(1)).sum()))
    return nearness.topk(count).indices.sort().values.tolist()


def _question(text: str, topic: _Topic, kept: list[int]) -> Question:
    first, options = topic.labels[0], tuple(topic.options[at] for at in kept)
    if not first.is_yes_no:
        return Question(text, first.name.replace("_", " "), options)
    question = Question(text, "class", options, is_multiple=True)
    return question.whether(options[0]) if len(topic.labels) == 1 else question


def _check_answered(answers: list[np.ndarray]) -> None:
    lacking = sum(bool(np.isnan(each).any()) for each in answers)
    problem = f"the teacher named no class in {lacking:,} of {counted(len(answers), 'answer')}"
    if lacking == len(answers):
        raise SemipriorError(f"{problem}. Try another model, or describe the values with `about`.")
    if lacking:
        warnings.warn(f"{problem}, which are left out.", stacklevel=2)
