"""From what the user gives `fit` to a dataset, and to the schema that new rows are read by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from semiprior.data import intake, labels
from semiprior.data.arrays import as_frame, dense
from semiprior.data.dataset import Dataset
from semiprior.data.features.embeddings import Embedded, Embedder, Medium
from semiprior.data.features.encoder import Encoder
from semiprior.data.features.images import are_images
from semiprior.data.features.kinds import features_of
from semiprior.data.pool import LIMITS
from semiprior.errors import DataError, some_of
from semiprior.evidence.labels import Labels
from semiprior.logic.core.columns import UNKNOWN
from semiprior.rules import Rules
from semiprior.tables.places import require_columns, table_name


@dataclass(frozen=True)
class Reading:
    """How a table is to be read.

    Attributes:
        rules_for: Makes rules from the labels, where `rules` is None.
        media: For text and for images, the columns that hold them and the model that embeds them.
        has_own_network: Then an array is left as it is, and columns keep their order.
        owner: The estimator's name, for messages.
    """

    rules: Rules | None = None
    rules_for: Callable[[pd.DataFrame], Rules] = labels.rules_without_constraints
    media: Sequence[tuple[Medium, Sequence[str], str]] = ()
    embedder: Embedder = Embedder()
    has_own_network: bool = False
    skip_invalid: bool = False
    seed: int = 0
    owner: str = "the model"


@dataclass(frozen=True)
class Census:
    """How many rows had all labels, some and none, and which rows were used and skipped."""

    counts: tuple[int, int, int]
    used: np.ndarray
    skipped: np.ndarray


@dataclass(frozen=True)
class Schema:
    """All that it takes to read new rows, and to spell their labels as the user did.

    Attributes:
        declares_values: Whether the user gave the rules, so that any other value is a mistake.
        census: Of the training table. A model file does not hold it.
    """

    rules: Rules
    declares_values: bool
    form: labels.LabelForm
    encoder: Encoder
    census: Census | None = None


def read(
    X: Any,
    y: Any,
    how: Reading = Reading(),
    label_sample: Any = None,
    proportions: Any = None,
    groups: Any = None,
) -> tuple[Dataset, Schema]:
    is_array = not isinstance(X, pd.DataFrame) and (how.has_own_network or are_images(dense(X)))
    table = pd.DataFrame(index=range(len(dense(X)))) if is_array else as_frame(X)
    rules, given, sample = _labels(y, label_sample, how)
    frame = intake.beside(table, given, rules)
    known, usable, skipped = intake.checked_rows(rules, frame, skip=how.skip_invalid)
    form = labels.label_form(labels.shape_of(y), rules, given)

    is_label = [not column.is_input for column in rules.theory.declared]
    is_known = (known != UNKNOWN)[usable][:, is_label]
    some, whole = int(is_known.any(axis=1).sum()), int(is_known.all(axis=1).sum())
    if not some:
        raise DataError(
            f"{table_name(frame)}: no row is labelled. Fill in {some_of(rules.labels, 5)} for "
            "some rows."
        )
    space = LIMITS.space(rules, min(some, LIMITS.labelled))
    most = LIMITS.unlabelled if is_array else LIMITS.unlabelled_of_table(space, table.shape[1])
    pool = LIMITS.pool(usable, is_known.any(axis=1), most, how.seed)
    census = Census((whole, some - whole, len(usable) - some), pool, skipped)

    shares = intake.shares(rules, form, proportions)
    numbers = intake.group_numbers(groups, len(table))
    unpaired = intake.label_sample(rules, sample, skip=how.skip_invalid)
    gold = Labels(space, torch.from_numpy(known[pool]))
    evidence = gold, *intake.on_proportions(unpaired, shares)

    embedded = _embedded(table, pool, how)
    if is_array:
        encoder = Encoder.for_array(X, how.owner)
    else:
        choices = {c.name for c in rules.theory.declared if c.cuts is None and not c.is_yes_no}
        encoder = Encoder.for_table(
            X,
            how.owner,
            keeps_order=how.has_own_network,
            labels=rules.labels if how.rules or isinstance(y, pd.DataFrame) else (),
            categorical=choices & set(rules.inputs),
            embedded=embedded,
        )
    values = encoder.encode(X, pool, how.embedder)
    features = features_of(values, is_table=not how.has_own_network, units=encoder.units)
    data = Dataset(space, features, evidence, None if numbers is None else numbers[pool], form)
    return data, Schema(rules, how.rules is not None, form, encoder, census)


def _labels(
    y: Any, label_sample: Any, how: Reading
) -> tuple[Rules, pd.DataFrame, pd.DataFrame | None]:
    """The rules, and `y` and the sample with a column for each label."""
    found = given = labels.label_frame(y, how.rules)
    sample = None
    if label_sample is not None:
        sample = labels.label_frame(label_sample, how.rules, list(given.columns))
        found = pd.concat([given, sample], ignore_index=True)
        found.attrs = given.attrs
    return how.rules or how.rules_for(found), given, sample


def _embedded(table: pd.DataFrame, rows: np.ndarray, how: Reading) -> dict[str, Embedded]:
    embedded = {}
    for medium, names, model in how.media:
        require_columns(table, list(names), f"`{medium}` names")
        for name in names:
            vectors = how.embedder.vectors(table, name, medium, model, rows)
            embedded[name] = Embedded.of(name, medium, model, vectors)
    return embedded
