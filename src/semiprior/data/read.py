"""From a `TableSource` to a dataset, and to the schema by which new rows are read."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data import intake
from semiprior.data.checking import CheckedTable, checked_table
from semiprior.data.dataset import Dataset
from semiprior.data.design import fixed_order
from semiprior.data.duplicates import distinct_rows
from semiprior.data.encoding import encoder_for, labels_of_images, media_of, slots_of
from semiprior.data.grouping import EncodedRows, Grouping, grouping_of
from semiprior.data.hints import hints_on, unspoken
from semiprior.data.options import ReadOptions
from semiprior.data.parts import InMemory, OnDisk
from semiprior.data.row_stream import RowStream
from semiprior.data.schema import RowSummary, Schema
from semiprior.data.source import TableSource
from semiprior.data.subsample import LIMITS
from semiprior.data.teacher_rows import teacher_judgements
from semiprior.errors import DataError, some_of
from semiprior.evidence.hints import Hints
from semiprior.evidence.labels import Labels
from semiprior.features.columns import NoFeatureError
from semiprior.features.concealing import concealing
from semiprior.features.encoder import Encoder
from semiprior.features.kinds import TableFeatures
from semiprior.io.provenance import table_name
from semiprior.logic.core.columns import UNKNOWN
from semiprior.rules import Rules


class TableReader:
    """Checks the rows, subsamples them, encodes them, and groups their duplicates.

    `pool` holds the positions in the table of the rows that are to be fitted.
    """

    holds_all = False  # whether a large Parquet table must be read whole

    def __init__(self, source: TableSource, how: ReadOptions) -> None:
        self.source, self.how = source, how
        self.rows: CheckedTable = checked_table(source, how)
        self.labelled = self.rows.usable[self.rows.has_label[self.rows.usable]]
        self.image_labels = labels_of_images(how, self.rows.rules)

    def read(self) -> tuple[Dataset, Schema]:
        rows, rules = self.rows, self.rows.rules
        texts = media_of(self.how, rules)["text"][0]
        has_hints = any([rules.knowledge.heuristics, texts, rows.annotators, self.how.teacher])
        if not (size := len(rows.usable if has_hints else self.labelled)):
            raise _nothing_to_learn_from(rows.table, rules)
        space = LIMITS.space(rules, min(size, LIMITS.labelled))
        most = LIMITS.unlabelled_of_table(space, rows.table.shape[1])
        pool, excess = self.subsample(LIMITS.unlabelled if rows.is_array else most)
        holds_every_label = bool(np.isin(self.labelled, pool).all())

        encoder, values = self._encoded(pool, None if rows.design.weight is None else rows.usable)
        pool, values, grouping = self.grouped(pool, values, encoder)
        if copies := len(pool) - len(grouping.kept):
            dropped, pool = np.delete(pool, grouping.kept.numpy()), pool[grouping.kept.numpy()]
            encoder, values = self._encoded(pool, np.setdiff1d(rows.usable, dropped))
        known = torch.from_numpy(rows.known[pool])
        with_label = torch.from_numpy(np.flatnonzero(rows.has_label[pool]))
        distinct = distinct_rows(values, encoder, known, with_label).numpy()
        encoder = concealing(encoder, rows.X, pool[distinct])

        design = replace(rows.design, weight=None) if rows.is_even else rows.design
        design = design.take(torch.from_numpy(pool))
        are_fair = None if design.suggested is None else ~design.suggested
        if excess is not None and (excess[pool] != 1).any():
            design, are_fair = design.thinned(torch.from_numpy(excess[pool]), self.how.seed)
        features = encoder.for_learners(values, is_table=not self.how.has_own_network)
        if isinstance(features, TableFeatures) and self.image_labels:
            features = replace(features, slots=slots_of(encoder.features or [], self.image_labels))
        hints = hints_on(rows.table, pool, rules, encoder, self.how.embedder)
        evidence = Labels(space, known, are_fair), *rows.priors
        data = Dataset(
            space, features, evidence, rows.form, hints, groups=grouping.groups, design=design
        )

        if teacher := self.how.teacher:
            sharing = self.how.sharing  # of several processes, only the first asks
            asks = sharing is None or sharing.rank == 0
            taught = (
                teacher_judgements(teacher, data, rows.table.iloc[pool], encoder) if asks else ()
            )
            taught = sharing.gathered(taught)[0] if sharing else taught
            data = replace(data, hints=replace(hints, judgements=(*hints.judgements, *taught)))
        if not len(self.labelled):
            _check_hints_alone(rows.table, rules, data.hints)
        counts = _counts(rows.answers[np.unique(rows.usable)])
        summary = RowSummary(counts, pool, rows.skipped, distinct, None, 0, copies, grouping.notes)
        if subsample := self.source.subsample:
            summary = replace(summary, counts=subsample.counts, places=rows.table.index.to_numpy())
            holds_every_label = sum(subsample.counts[:2]) <= rows.given.notna().any(axis=1).sum()
        schema = Schema(rules, self.how.rules is not None, rows.form, encoder, summary)
        stream = None if holds_every_label else self.stream(data, schema, pool, grouping)
        return replace(data, stream=stream), schema

    def subsample(self, most_unlabelled: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The pool, and how many times likelier than usual each row was to be in it."""
        rows, drawn, seed = self.rows, self.source.subsample, self.how.seed
        limits = len(self.labelled) if drawn else LIMITS.labelled, most_unlabelled
        pool = LIMITS.pool(rows.usable, rows.has_label[rows.usable], limits, seed)
        if len(self.labelled) > limits[0]:
            return self.with_rare_rows(pool)
        return pool, drawn.excess if drawn else None

    def with_rare_rows(self, pool: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        return LIMITS.with_rare_rows(pool, self.labelled, self.rows.answers, self.how.seed)

    def encoder(self, pool: np.ndarray, counted: np.ndarray | None) -> Encoder:
        """The encoder for a table, fitted to the `counted` rows or all."""
        rows, how = self.rows, self.how

        def fitted(how: ReadOptions) -> Encoder:
            given = how, rows.rules, rows.inputs, self.image_labels
            found = encoder_for(rows.X, counted, pool, *given, is_named=rows.form.shape == "frame")
            return replace(found, annotators=rows.annotators)

        # New rows may lack the annotators' columns, so those are features only if nothing else is.
        try:
            return fitted(replace(how, ignored=[*how.ignored, *rows.annotators]))
        except NoFeatureError:
            if not rows.annotators:
                raise
        return fitted(
            replace(how, kinds=dict.fromkeys(rows.annotators, "category") | dict(how.kinds))
        )

    def grouped(
        self, pool: np.ndarray, values: Tensor, encoder: Encoder
    ) -> tuple[np.ndarray, Tensor, Grouping]:
        """The pool and its values, with the rows that must be held out together."""
        rows = self.rows
        if not self.how.holds_out:
            order = fixed_order(values, torch.from_numpy(rows.known[pool]))
            return pool[order.numpy()], values[order], self.given_groups(pool[order.numpy()])
        cells = rows.table if rows.is_array else encoder.table(rows.X)
        # Each item's votes are evidence of their own, so none is dropped as a copy.
        places = torch.arange(len(cells)) if rows.annotators else None
        facts = rows.design.weight, rows.design.times, rows.groups, places
        encoded = EncodedRows(
            cells.iloc[pool],
            values,
            torch.from_numpy(rows.answers[pool]),
            torch.from_numpy(rows.has_label[pool]),
            [each[pool] for each in facts if each is not None],
        )
        given, has_times = self.given_groups(pool).groups, rows.design.times is not None
        grouping = grouping_of(encoded, encoder, self.how.ignored, given, has_times=has_times)
        return pool, values, grouping

    def given_groups(self, pool: np.ndarray) -> Grouping:
        groups = self.rows.groups
        return Grouping(torch.arange(len(pool)), None if groups is None else groups[pool])

    def stream(
        self, data: Dataset, schema: Schema, pool: np.ndarray, grouping: Grouping
    ) -> RowStream | None:
        """All the labelled rows, where the pool holds only some."""
        # Near copies cannot be told among streamed rows, and would give held-out rows away.
        if not isinstance(data.x, TableFeatures) or grouping.has_near_copies:
            return None
        if self.source.subsample and self.source.listed:
            return None
        rows, source, how, table = (
            self.rows,
            self.source,
            self.how,
            schema.encoder.table(self.rows.X),
        )
        groups = source.groups
        if groups is None and grouping.keys:
            groups = table[grouping.keys[0]]

        def encode(part: pd.DataFrame) -> np.ndarray:
            return schema.encoder.encode(part, None, replace(how.embedder, verbose=False)).numpy()

        if source.subsample:
            skips = how.skip_invalid or how.rules is None
            on_disk = OnDisk(
                source.subsample, rows.rules, skips, source.weight, groups, source.time
            )
            stream = on_disk.stream(pool, encode, schema.table)
        else:
            numbers = intake.group_numbers(groups, len(table))
            in_memory = InMemory(table, rows.known, rows.design.weight, numbers, rows.design.times)
            stream = in_memory.stream(self.labelled, pool, encode, how.sharing)
        if grouping.has_copies and groups is None:
            return stream.keyed_by_content(data.x.values.numpy())
        return stream

    def _encoded(self, pool: np.ndarray, counted: np.ndarray | None) -> tuple[Encoder, Tensor]:
        X, how = self.rows.X, self.how
        is_array = self.rows.is_array
        encoder = Encoder.for_array(X, how.owner) if is_array else self.encoder(pool, counted)
        return encoder, encoder.encode(X, pool, how.embedder)


def _counts(labels: np.ndarray) -> tuple[int, int, int]:
    """How many rows have all labels, some and none."""
    some, whole = (int(each(labels != UNKNOWN, axis=1).sum()) for each in (np.any, np.all))
    return whole, some - whole, len(labels) - some


def _check_hints_alone(table: pd.DataFrame, rules: Rules, hints: Hints) -> None:
    has_votes = any(len(claim.rows) for claim in hints.votes) or hints.judgements
    if hints.descriptions is None and not has_votes:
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
