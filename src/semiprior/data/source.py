"""The table that `fit` is given, and the one way to it from a file."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from semiprior.circuits.budget import Budget
from semiprior.data.design import mask_from
from semiprior.data.label_arrays import as_column, as_labels
from semiprior.data.label_checks import without_marks as without_minus_one
from semiprior.data.label_columns import labelled_as, with_label_title, without_marks
from semiprior.data.label_lists import LabelList, can_be_listed
from semiprior.data.label_tables import ANNOTATOR, item_keys, joined, judged_rows, label_titles
from semiprior.data.options import ReadOptions
from semiprior.data.quantities import is_quantity
from semiprior.data.shards import Subsample, draw, if_large
from semiprior.errors import DataError, SemipriorError, counted, some_of
from semiprior.features.arrays import as_frame
from semiprior.io.arff import WEIGHT
from semiprior.io.distinct import emptied, holds_lists
from semiprior.io.picture_folders import FILE, LABEL
from semiprior.io.pictures import is_folder, picture_columns
from semiprior.io.provenance import require_columns
from semiprior.io.reading import TableFile
from semiprior.io.suggested import recalled
from semiprior.io.titles import with_titles
from semiprior.io.totals import without_totals
from semiprior.io.wildcards import matching_columns
from semiprior.rules import Rules

# Each of these names one column, which may be an input of the rules, and is else no feature.
_OF_ROWS = ("group", "time", "row_weights", "key")
_LEAST_OVERLAP = 0.1  # in the table itself, a few items with two annotators may be equal by chance


@dataclass(frozen=True)
class Roles:
    """The columns that each option names: patterns at first, and titles once a file is open."""

    labels: Sequence[str] = ()
    tags: Sequence[str] = ()
    ignore: Sequence[str] = ()
    text: Sequence[str] = ()
    image: Sequence[str] = ()
    group: Sequence[str] = ()
    time: Sequence[str] = ()
    row_weights: Sequence[str] = ()
    key: Sequence[str] = ()

    def with_pictures(self, frame: pd.DataFrame) -> Self:
        """With the columns that plainly hold pictures among `image`, unless they are ignored.

        A folder's `file` names its rows already, so it needs to be no key.
        """
        files = {FILE}.intersection(self.key if is_folder(frame) else ())
        ignore, key = ([x for x in names if x not in files] for names in (self.ignore, self.key))
        found = [x for x in picture_columns(frame) if x not in (*ignore, *self.image)]
        return replace(self, image=[*self.image, *found], ignore=ignore, key=key)


@dataclass(frozen=True)
class TableSource:
    """X and y in any form that `fit` takes, with all else that is said of their rows.

    Attributes:
        labels_from: Tables of more labels, until `with_all_labels` has joined them.
        annotators: The columns of X that hold votes, each with its label.
        is_repeat: For each row, whether an earlier one stands for its item.
        listed: The column of lists that `y` was made from.
        subsample: If X holds only some rows of a Parquet table, the way to the others.
        roles, rules: Of a file: its columns' roles, and the rules, given or declared.
    """

    X: Any
    y: Any = None
    groups: Any = None
    weight: Any = None
    time: Any = None
    suggested: Any = None
    label_sample: Any = None
    proportions: Any = None
    labels_from: Sequence[pd.DataFrame] = ()
    annotators: Mapping[str, str] = field(default_factory=dict)
    is_repeat: np.ndarray | None = None
    listed: LabelList | None = None
    subsample: Subsample | None = None
    roles: Roles = field(default_factory=Roles)
    rules: Rules | None = None

    def without_totals(self) -> Self:
        """Without a spreadsheet's last row of totals."""
        if not isinstance(X := self.X, pd.DataFrame) or len(without_totals(as_frame(X))) == len(X):
            return self
        by_row = {k: getattr(self, k) for k in ("X", "y", "groups", "weight", "time", "suggested")}
        whole = {k: each for k, each in by_row.items() if each is not None and len(each) == len(X)}
        return replace(self, **{k: getattr(each, "iloc", each)[:-1] for k, each in whole.items()})

    def with_all_labels(self, how: ReadOptions) -> Self:
        """With the other tables' labels joined, votes as columns of X, and lists as labels."""
        X = self.X
        if isinstance(X, pd.DataFrame) and (self.labels_from or self.y is not None):
            X = with_titles(as_frame(X), [ANNOTATOR])
            if self.labels_from or ANNOTATOR in X.columns.difference(
                how.rules.inputs if how.rules else []
            ):
                return self._joined(X, how)
        elif self.labels_from:
            raise DataError("`labels_from` is joined by X's columns, so X must be a data frame.")
        y, listed = _unlisted(self.y, how)
        return replace(self, y=y, listed=listed)

    def _joined(self, X: pd.DataFrame, how: ReadOptions) -> Self:
        y, tables = self.y, self.labels_from
        if y is None:
            y = pd.DataFrame(index=X.index, columns=label_titles(X, tables), dtype=object)
            y = y.iloc[:, 0] if y.shape[1] == 1 and how.rules else y
        if len(own := pd.DataFrame(y if isinstance(y, pd.Series) else as_labels(y))) != len(X):
            raise DataError(f"X has {counted(len(X), 'row')}, but the labels have {len(own)}.")
        if own.columns.tolist() == [0]:  # a plain vector
            own.columns = pd.Index(
                [*(how.rules.labels if how.rules else label_titles(X, tables)), "y"][:1]
            )
        own = own.rename(columns=str)
        own = own if how.has_quantities else without_minus_one(own, how.rules, how.unknown)
        tables = [
            without_marks(each, [*own.columns.intersection(each.columns)], how.unknown)
            for each in tables
        ]
        votes = [*how.rules.knowledge.annotators] if how.rules else []
        keys = item_keys(X, how.key, votes if tables else how.ignored)
        items, judged = judged_rows(X, own, tables, keys)
        if not tables and judged.overlap < _LEAST_OVERLAP:
            y, listed = _unlisted(y, how)
            return replace(self, y=y, listed=listed)
        cells, listed = _unlisted(judged.labels, how)
        found = joined(X, items, judged._replace(labels=cells), are_votes=judged.overlap > 0)
        X = X.drop(columns=ANNOTATOR, errors="ignore").assign(**dict(found.votes.items()))
        is_vector = np.ndim(y) == 1 and not listed
        suggested = mask_from(self.suggested, len(X))
        return replace(
            self,
            X=X,
            y=found.labels.iloc[:, 0] if is_vector else found.labels,
            suggested=found.is_active | (False if suggested is None else suggested.numpy()),
            labels_from=(),
            annotators=found.annotators,
            is_repeat=found.is_repeat,
            listed=listed,
        )


def _unlisted(y: Any, how: ReadOptions) -> tuple[Any, LabelList | None]:
    """`y`, or the yes/no labels that it holds if it is one column of lists."""
    cells = None if how.has_quantities else as_column(y)
    if cells is None or how.kinds.get(str(cells.name or "y")) == "category":
        return y, None
    name = str(cells.name or "y")
    if not how.rules and is_quantity(cells.to_frame(name), name, how.kinds.get(name)):
        return y, None  # its commas group digits
    if (listed := LabelList.of(cells, how.rules)) is None:
        return y, None
    cells = cells if holds_lists(cells) else emptied(cells, how.unknown or ())
    return listed.expanded(cells, how.rules.labels if how.rules else None), listed


def open_table(
    file: TableFile,
    roles: Roles,
    options: ReadOptions,
    budget: Budget | None = None,
    *,
    holds_all: bool = False,
    labels_from: Sequence[pd.DataFrame] = (),
) -> TableSource:
    """Read a file for `fit`. Of large Parquet it holds a subsample, unless `holds_all`.

    `budget` is for the rules that an ARFF file declares.
    """
    rules, subsample = options.rules, None
    if not (rules or roles.labels or roles.tags):
        roles = replace(roles, labels=file.label_columns())
    large = None if holds_all or labels_from else if_large(file.path)
    names = _label_names(large.head, roles, options, []) if large else []
    if large and _can_be_sampled(large.head, names, options):
        assert options.sharing is not None
        how = rules, options.unknown, options.seed, options.sharing
        subsample = draw(large, names, *how, verbose=options.embedder.verbose)
    frame = subsample.frame if subsample else without_totals(file.read())
    frame = with_label_title(frame, rules) if rules else frame
    if rules or roles.labels or roles.tags:
        frame = frame.reindex(
            columns=[*frame.columns, *(given := label_titles(frame, labels_from))]
        )
        names = _label_names(frame, roles, options, given)
        frame = frame.drop(columns=[name for name in given if name not in names])
    else:
        names, rules = _declared_labels(file, frame, budget or Budget())
    if options.rules:
        frame = with_titles(frame, [*options.rules.outputs, *options.rules.inputs])
        frame = frame.reindex(columns=list(dict.fromkeys([*frame.columns, *names])))
    frame = without_marks(frame, names, options.unknown)
    if is_folder(frame) and LABEL in frame.columns.difference(names):
        roles = replace(roles, ignore=[*roles.ignore, LABEL])  # it may give the labels away
    roles = _matched(frame, replace(roles, labels=names), rules)
    group, time, weight, _ = (
        frame[named[0]] if (named := getattr(roles, role)) else None for role in _OF_ROWS
    )
    suggested = recalled(file.path, frame, frame[names].notna().any(axis=1).to_numpy())
    rows = frame.drop(columns=names), frame[names], group, weight, time, suggested
    source = TableSource(
        *rows, labels_from=labels_from, subsample=subsample, roles=roles, rules=rules
    )
    key = roles.key[0] if roles.key else None
    are_whole = roles.tags or is_folder(frame)  # a comma in these makes no list
    kinds = dict.fromkeys(names if are_whole else (), "category") | dict(options.kinds)
    if labels_from or not roles.tags:
        options = replace(options, rules=rules, key=key, ignored=roles.ignore, kinds=kinds)
        source = source.with_all_labels(options)
    ignored = [name for name in roles.ignore if name in source.X.columns]
    return replace(source, roles=replace(roles, ignore=ignored))


def _can_be_sampled(head: pd.DataFrame, names: list[str], options: ReadOptions) -> bool:
    """Judgements and lists have to be seen together, and quantities have no classes to count."""
    kinds = options.kinds
    if not options.rules and any(is_quantity(head, name, kinds.get(name)) for name in names):
        return False
    is_listed = len(names) == 1 and names[0] in head and LabelList.of(head[names[0]], options.rules)
    return not is_listed and ANNOTATOR not in with_titles(head, [ANNOTATOR])


def no_labels() -> SemipriorError:
    return SemipriorError(
        "Say which columns are labels: give --rules FILE or --labels A,B (`y` in Python). To tag "
        "words, give --text COL and --tags COL, or a file that ends in .conll."
    )


def _label_names(
    frame: pd.DataFrame, roles: Roles, options: ReadOptions, given: list[str]
) -> list[str]:
    """`given` are the columns that come from tables of labels."""
    rules = options.rules
    frame = labelled_as(frame, rules, options.unknown) if rules else frame
    names = matching_columns(frame, roles.labels, "--labels")
    names += matching_columns(frame, roles.tags, "--tags")
    if rules is None:
        return names
    if len(lists := names or given) == 1 and can_be_listed(rules) and lists[0] not in rules.outputs:
        return lists
    # With no label at all, a table may lack their columns. With some, a missing one is a slip.
    knowledge = rules.knowledge
    hints = knowledge.heuristics, knowledge.texts, knowledge.annotators, roles.text, options.teacher
    has_hints = any(hints) or given
    spelt = {str(title).casefold() for title in frame.columns}
    is_bare = has_hints and spelt.isdisjoint(name.casefold() for name in rules.outputs)
    needed = rules.inputs if is_bare else [*rules.needed_among(frame), *rules.inputs]
    require_columns(frame, needed, f"{rules.source.name} declares")
    if names and set(names) not in ({*rules.labels}, {*rules.outputs}.intersection(frame.columns)):
        raise SemipriorError(
            f"--labels differs from the labels of {rules.source.name}: {some_of(rules.labels)}. "
            "With --rules, leave it out."
        )
    return rules.outputs


def _declared_labels(
    file: TableFile, frame: pd.DataFrame, budget: Budget
) -> tuple[list[str], Rules | None]:
    """The labels that an ARFF file names, and the rules of their hierarchy if it has one."""
    if (declared := file.declared_labels()) is None:
        raise no_labels()
    require_columns(frame, declared.names, "the file declares as a label")
    print(f"Labels, as {file.path} has them: {some_of(declared.names, 6)}.", file=sys.stderr)
    if declared.edges is None:
        return declared.names, None
    some_are_empty = bool(frame[declared.names].isin([0, "0"]).all(axis=1).any())
    rules = Rules.from_hierarchy(declared.edges, allow_empty=some_are_empty, budget=budget)
    return declared.names, rules


def _matched(frame: pd.DataFrame, roles: Roles, rules: Rules | None) -> Roles:
    """The roles by their columns' titles, where no column has two that clash."""
    if WEIGHT in frame.columns and not roles.row_weights:
        roles = replace(roles, row_weights=[WEIGHT])
    flags = {each.name: f"--{each.name.replace('_', '-')}" for each in fields(roles)[2:]}
    found = {role: matching_columns(frame, getattr(roles, role), flags[role]) for role in flags}
    pictured = Roles(**found).with_pictures(frame)
    found = {role: getattr(pictured, role) for role in flags}
    inputs, texts = (rules.inputs, rules.knowledge.texts) if rules else ([], ())
    owners: dict[str, str] = {}
    for role, names in found.items():
        if role in _OF_ROWS and len(names) > 1:
            raise SemipriorError(f"{flags[role]} takes one column, not {some_of(names)}.")
        for name in names:
            may_be_input = role in _OF_ROWS or (role == "text" and name in texts)
            if name in roles.labels or (name in inputs and not may_be_input):
                raise SemipriorError(
                    f"`{name}` is a label or an input, so {flags[role]} cannot name it."
                )
            owner = owners.setdefault(name, role)
            if owner != role and not (owner in ("ignore", *_OF_ROWS) and role in _OF_ROWS):
                raise SemipriorError(
                    f"{flags[owner]} and {flags[role]} both name `{name}`. Keep one."
                )
    unused = {name for role in ("ignore", *_OF_ROWS) for name in found[role]}.difference(inputs)
    return replace(roles, **found | {"ignore": [name for name in frame.columns if name in unused]})
