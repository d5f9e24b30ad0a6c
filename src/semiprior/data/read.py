"""From what the user gives `fit` to a dataset, and to the schema that new rows are read by."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data import intake, label_checks, labels, taxonomy
from semiprior.data.dataset import Dataset
from semiprior.data.design import (
    SamplingDesign,
    counted_rows,
    fixed_order,
    mask_from,
    times_from,
    weights_from,
)
from semiprior.data.duplicates import distinct_rows
from semiprior.data.encoding import (
    encoder_for,
    input_features,
    labels_of_images,
    media_of,
    slots_of,
)
from semiprior.data.grouping import Grouping, Rows, grouping_of
from semiprior.data.hints import hints_on, unspoken
from semiprior.data.label_checks import check_not_quantities
from semiprior.data.options import ReadOptions, RowFacts
from semiprior.data.parts import InMemory, OnDisk
from semiprior.data.row_stream import RowStream
from semiprior.data.schema import RowSummary, Schema, with_numbers
from semiprior.data.source import Subsample
from semiprior.data.subsample import LIMITS
from semiprior.errors import DataError, some_of
from semiprior.evidence.hints import Hints
from semiprior.evidence.labels import Labels
from semiprior.features.arrays import as_frame, dense
from semiprior.features.concealing import concealing
from semiprior.features.encoder import Encoder
from semiprior.features.images import are_images
from semiprior.features.kinds import TableFeatures
from semiprior.io.provenance import require_columns, table_name, with_provenance
from semiprior.io.titles import with_titles
from semiprior.logic.core.columns import UNKNOWN
from semiprior.rules import Rules

_PLAIN, _NO_FACTS = ReadOptions(), RowFacts()


def read(
    X: Any,
    y: Any,
    how: ReadOptions = _PLAIN,
    label_sample: Any = None,
    proportions: Any = None,
    groups: Any = None,
    facts: RowFacts = _NO_FACTS,
) -> tuple[Dataset, Schema]:
    drawn, X = (X, X.frame) if isinstance(X, Subsample) else (None, X)
    is_array = not isinstance(X, pd.DataFrame) and (how.has_own_network or are_images(dense(X)))
    table = pd.DataFrame(index=range(len(dense(X)))) if is_array else as_frame(X)
    y = labels.as_given(y, how.rules, len(table))
    rules, given, sample, weight = _labels(y, label_sample, how, facts.weight)
    table = with_titles(table, rules.inputs)
    require_columns(table, rules.inputs, "the rules take as input")
    require_columns(table, [*how.kinds.keys() - set(given)], "`read_as` names")
    _check_ignored(X, how, rules)
    inputs = input_features(table, rules, how.kinds)
    X = table if isinstance(X, pd.DataFrame) and set(rules.inputs) - set(map(str, X)) else X
    table = with_numbers(table, inputs.values())
    frame = intake.beside(table, taxonomy.with_ends(given, rules), rules)
    if weight is not None and not weight.all():
        frame = frame.assign(**{name: frame[name].where(weight.numpy() > 0) for name in given})
    known, usable, skipped = intake.checked_rows(rules, frame, skip=how.skip_invalid)
    usable, is_even = counted_rows(weight, usable, may_repeat=not how.holds_out)
    counted = None if weight is None else usable
    form = labels.label_form(labels.shape_of(y), rules, given)

    known = intake.with_derived(rules, known)
    is_label = [not column.is_input for column in rules.theory.declared]
    has_label = (known != UNKNOWN)[usable][:, is_label].any(axis=1)
    some = int(has_label.sum())
    has_hints = bool(rules.knowledge.heuristics or media_of(how, rules)["text"][0])
    if not some and not (has_hints and len(usable)):
        raise _nothing_to_learn_from(table, rules)
    space = LIMITS.space(rules, min(len(usable) if has_hints else some, LIMITS.labelled))
    most = LIMITS.unlabelled if is_array else LIMITS.unlabelled_of_table(space, table.shape[1])
    labelled, excess = usable[has_label], drawn.excess if drawn else None
    limits = len(labelled) if drawn else LIMITS.labelled, most
    pool = LIMITS.pool(usable, has_label, limits, how.seed)
    if len(labelled) > limits[0] and not how.resumes_format_1:
        pool, excess = LIMITS.with_rare_rows(pool, labelled, known[:, is_label], how.seed)

    shares = intake.shares(rules, form, proportions)
    numbers, given_groups = intake.group_numbers(groups, len(table)), groups
    unpaired = intake.label_sample(rules, sample, skip=how.skip_invalid)
    when, suggested = times_from(facts.time, len(table)), mask_from(facts.suggested, len(table))

    def fit_encoder(counted: np.ndarray | None, pool: np.ndarray) -> tuple[Encoder, Tensor]:
        is_named = isinstance(y, pd.DataFrame)
        if is_array:
            encoder = Encoder.for_array(X, how.owner)
        else:
            encoder = encoder_for(X, counted, pool, how, rules, inputs, is_named=is_named)
        return encoder, encoder.encode(X, pool, how.embedder)

    encoder, values = fit_encoder(counted, pool)
    if not how.holds_out and not how.resumes_format_1:
        order = fixed_order(values, torch.from_numpy(known[pool]))
        values, pool = values[order], pool[order.numpy()]
    groups = None if numbers is None else numbers[pool]
    grouping = Grouping(torch.arange(len(pool)), groups)
    if how.holds_out and not how.resumes_format_1:
        cells = table if is_array else encoder.table(X)
        pooled = (
            torch.from_numpy(known[pool][:, is_label]),
            torch.from_numpy(np.isin(pool, labelled)),
        )
        besides = [each[pool] for each in (weight, when, numbers) if each is not None]
        rows = Rows(cells.iloc[pool], values, *pooled, besides)
        grouping = grouping_of(rows, encoder, how.ignored, groups, has_times=when is not None)
    lacks_labelled, copies = not np.isin(labelled, pool).all(), len(pool) - len(grouping.kept)
    if copies:
        dropped, pool = np.delete(pool, grouping.kept.numpy()), pool[grouping.kept.numpy()]
        encoder, values = fit_encoder(np.setdiff1d(usable, dropped), pool)
    with_label = torch.from_numpy(np.flatnonzero(np.isin(pool, labelled)))
    distinct = distinct_rows(values, encoder, torch.from_numpy(known[pool]), with_label).numpy()
    encoder = concealing(encoder, X, pool[distinct])
    counts = _counts(known[np.unique(usable)][:, is_label])
    row_summary = RowSummary(counts, pool, skipped, distinct, copies=copies, notes=grouping.notes)
    if drawn:
        row_summary = replace(row_summary, counts=drawn.counts, places=table.index.to_numpy())
    design = SamplingDesign(None if is_even else weight, when, suggested, how.sampling).take(
        torch.from_numpy(pool)
    )
    are_fair = None if design.suggested is None else ~design.suggested
    if excess is not None and (excess[pool] != 1).any():
        design, are_fair = design.thinned(torch.from_numpy(excess[pool]), how.seed)
    gold = Labels(space, torch.from_numpy(known[pool]), are_fair)
    evidence = gold, *intake.on_proportions(unpaired, shares)
    features = encoder.for_learners(values, is_table=not how.has_own_network)
    if isinstance(features, TableFeatures) and (by_image := labels_of_images(how, rules)):
        features = replace(features, slots=slots_of(encoder.features or [], by_image))
    hints = hints_on(table, pool, rules, encoder.features or [], how.embedder)
    if not some:
        _check_hints_alone(table, rules, hints)
    data = Dataset(space, features, evidence, grouping.groups, form, hints, design)
    schema = Schema(rules, how.rules is not None, form, encoder, row_summary)

    def encode(part: pd.DataFrame) -> np.ndarray:
        return encoder.encode(part, None, replace(how.embedder, verbose=False)).numpy()

    # Near copies cannot be told among rows that pass by once, and would give held-out rows away.
    if not isinstance(features, TableFeatures) or how.resumes_format_1 or grouping.has_near_copies:
        return data, schema
    if given_groups is None and grouping.keys:
        given_groups = encoder.table(X)[grouping.keys[0]]
        numbers = intake.group_numbers(given_groups, len(table))
    stream: RowStream | None = None
    if drawn and sum(drawn.counts[:2]) > given.notna().any(axis=1).sum():
        skips = how.skip_invalid or how.rules is None
        on_disk = OnDisk(drawn, rules, skips, facts.weight, given_groups, facts.time)
        stream = on_disk.stream(pool, encode, schema.table)
    elif lacks_labelled:
        in_memory = InMemory(encoder.table(X), known, weight, numbers, when)
        stream = in_memory.stream(labelled, pool, encode, how.sharing)
    if stream and grouping.has_copies and given_groups is None:
        stream = stream.keyed_by_content(features.values.numpy())
    return replace(data, stream=stream), schema


def _check_ignored(X: Any, how: ReadOptions, rules: Rules) -> None:
    if how.ignored:
        titled = X if isinstance(X, pd.DataFrame) else pd.DataFrame()
        require_columns(titled, how.ignored, "`ignore` names")
    for name in set(how.ignored).intersection(rules.inputs):
        raise DataError(f"the rules take `{name}` as input, so it cannot be ignored.")


def _counts(labels: np.ndarray) -> tuple[int, int, int]:
    """How many rows have all labels, some and none."""
    some, whole = (int(each(labels != UNKNOWN, axis=1).sum()) for each in (np.any, np.all))
    return whole, some - whole, len(labels) - some


def _check_hints_alone(table: pd.DataFrame, rules: Rules, hints: Hints) -> None:
    if hints.descriptions is None and not any(len(claim.rows) for claim in hints.votes):
        raise _nothing_to_learn_from(table, rules)
    if silent := some_of(unspoken(rules, hints), 6):
        problem = f"nothing speaks for {silent}, so answers of that kind are mere guesses"
        warnings.warn(f"{problem}. Add rules of thumb, descriptions or labels.", stacklevel=4)


def _nothing_to_learn_from(table: pd.DataFrame, rules: Rules) -> DataError:
    silent = ", and no rule of thumb applies to any row" if rules.knowledge.heuristics else ""
    return DataError(
        f"{table_name(table)}: no row is labelled{silent}. Fill in {some_of(rules.labels, 5)} for "
        "some rows. Or write rules of thumb (`soft: ...`), or with a column of text describe the "
        "values (`about ...`)."
    )


def _labels(
    y: Any, label_sample: Any, how: ReadOptions, weights: Any
) -> tuple[Rules, pd.DataFrame, pd.DataFrame | None, Tensor | None]:
    """The rules, and `y` and the sample with a column for each label, and the weights."""
    is_positives = how.sampling == "positives"
    unknown = ["-1"] if how.unknown is None and is_positives else how.unknown
    given = labels.label_frame(y, how.rules, unknown=unknown)
    weight = weights_from(weights, given.notna().any(axis=1).to_numpy())
    found = given if weight is None else given[weight.numpy() > 0]
    sample = None
    if label_sample is not None:
        sample = labels.label_frame(label_sample, how.rules, list(given.columns), how.unknown)
        found = with_provenance(pd.concat([found, sample], ignore_index=True), given)
    if how.rules:
        return how.rules, given, sample, weight
    check_not_quantities(found[[name for name in found if how.kinds.get(name) != "category"]])
    label_checks.check_classes(found, is_told=how.unknown is not None)
    found = labels.with_other_values(found) if is_positives else taxonomy.with_ends(found, None)
    return how.rules_for(found), given, sample, weight
