"""The table that `fit` is given, and the one way to it from a file."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import pandas as pd

from semiprior.circuits.budget import Budget
from semiprior.data.label_columns import labelled_as, without_marks
from semiprior.data.options import ReadOptions
from semiprior.data.shards import Subsample, draw, if_large
from semiprior.errors import SemipriorError, some_of
from semiprior.features.arrays import as_frame
from semiprior.io.arff import WEIGHT
from semiprior.io.provenance import require_columns
from semiprior.io.reading import TableFile
from semiprior.io.suggested import recalled
from semiprior.io.titles import with_titles
from semiprior.io.totals import without_totals
from semiprior.io.wildcards import matching_columns
from semiprior.rules import Rules

# Each of these names one column, which may be an input of the rules, and is else no feature.
_OF_ROWS = ("group", "time", "row_weights")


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


@dataclass(frozen=True)
class TableSource:
    """X and y in any form that `fit` takes, with all else that is said of their rows.

    Attributes:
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


def open_table(
    file: TableFile,
    roles: Roles,
    options: ReadOptions,
    budget: Budget | None = None,
    *,
    holds_all: bool = False,
) -> TableSource:
    """Read a file for `fit`. Of large Parquet it holds a subsample, unless `holds_all`.

    `budget` is for the rules that an ARFF file declares.
    """
    rules, subsample = options.rules, None
    if not holds_all and (large := if_large(file.path)):
        names = _label_names(large.head, roles, rules, options.unknown)
        assert options.sharing is not None
        how = rules, options.unknown, options.seed, options.sharing
        subsample = draw(large, names, *how, verbose=options.embedder.verbose)
    frame = subsample.frame if subsample else without_totals(file.read())
    if rules or roles.labels or roles.tags:
        names = _label_names(frame, roles, rules, options.unknown)
    else:
        names, rules = _declared_labels(file, frame, budget or Budget())
    if options.rules:
        frame = with_titles(frame, [*options.rules.outputs, *options.rules.inputs])
        frame = frame.reindex(columns=list(dict.fromkeys([*frame.columns, *names])))
    frame = without_marks(frame, names, options.unknown)
    roles = _matched(frame, replace(roles, labels=names), rules)
    group, time, weight = (
        frame[named[0]] if (named := getattr(roles, role)) else None for role in _OF_ROWS
    )
    suggested = recalled(file.path, frame, frame[names].notna().any(axis=1).to_numpy())
    rows = frame.drop(columns=names), frame[names], group, weight, time, suggested
    return TableSource(*rows, subsample=subsample, roles=roles, rules=rules)


def no_labels() -> SemipriorError:
    return SemipriorError(
        "Say which columns are labels: give --rules FILE or --labels A,B (`y` in Python). To tag "
        "words, give --text COL and --tags COL, or a file that ends in .conll."
    )


def _label_names(
    frame: pd.DataFrame, roles: Roles, rules: Rules | None, unknown: Sequence[str] | None
) -> list[str]:
    frame = labelled_as(frame, rules, unknown) if rules else frame
    names = matching_columns(frame, roles.labels, "--labels")
    names += matching_columns(frame, roles.tags, "--tags")
    if rules is None:
        return names
    # With no label at all, a table may lack their columns. With some, a missing one is a slip.
    has_hints = rules.knowledge.heuristics or rules.knowledge.texts or roles.text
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
