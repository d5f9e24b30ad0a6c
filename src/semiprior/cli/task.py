"""What `fit` and `compare` share: their options, and the task that those describe."""

from __future__ import annotations

import sys
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from semiprior.circuits.budget import Budget
from semiprior.cli import options
from semiprior.errors import SemipriorError, some_of
from semiprior.io.formats import is_conll, is_parquet

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.data.source import Subsample
    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.rules import Rules


# Each of these names one column, which is no feature, and an argument of `fit`.
_OF_ROWS = {"--group": "groups", "--time": "time", "--row-weights": "sample_weight"}


def _columns(text: str) -> Any:
    return typer.Option(metavar="COL", help=text)


def _name(text: str) -> Any:
    return typer.Option(metavar="NAME", help=text)


@dataclass(frozen=True)
class Options:
    rules: Annotated[Path | None, typer.Option(metavar="FILE", help="The rules file.")] = None
    labels: options.Labels = None
    ignore: Annotated[list[str] | None, _columns("No feature; `predict` copies it.")] = None
    unknown: options.Unknown = None
    read_as: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=KIND", help="category, number, decimal-comma, date, id, ..."),
    ] = None
    text: Annotated[list[str] | None, _columns("A column of prose.")] = None
    tags: Annotated[str | None, _columns("For `fit`: the tags or spans of --text's words.")] = None
    image: Annotated[list[str] | None, _columns("A column of paths to pictures.")] = None
    group: Annotated[str | None, _columns("Rows that share its value stay in one fold.")] = None
    time: Annotated[str | None, _columns("Folds train on its past, and score its future.")] = None
    row_weights: Annotated[str | None, _columns("How much each row counts.")] = None
    metric: Annotated[
        Literal["accuracy", "balanced", "f1", "auc", "average-precision", "log-loss"] | None,
        typer.Option(help="What the model is chosen, used and scored for."),
    ] = None
    costs: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Its columns: truth, predicted and cost.")
    ] = None
    sampling: Annotated[
        Literal["random", "by-class", "positives"],
        typer.Option(help="How the labelled rows were chosen."),
    ] = "random"
    label_sample: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Labels that belong to no row.")
    ] = None
    learn_rules: Annotated[
        bool, typer.Option("--learn-rules", help="Learn rules from the labels, and obey them.")
    ] = False
    output: Annotated[
        Literal["posterior", "independent"] | None,
        typer.Option(help="What the network is trained to give, if not the method's own."),
    ] = None
    weight: Annotated[
        float | None, typer.Option(help="The unlabelled rows' weight, if not the method's own.")
    ] = None
    steps: Annotated[
        int | None, typer.Option(min=1, help="Steps for each network, if not as the table needs.")
    ] = None
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Go on without labels that break the rules.")
    ] = False
    text_model: Annotated[
        str | None, _name("A sentence-transformers model, its folder, or none.")
    ] = None
    image_model: Annotated[str | None, _name("A transformers image model, or its folder.")] = None
    words: Annotated[
        bool, typer.Option(help="Learn from a text's words too, beside its pretrained vector.")
    ] = True
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes the model.")] = 0
    device: Annotated[str, _name("Where to train the networks, such as cuda.")] = "cpu"
    encoding: options.Encoding = "utf-8"
    sheet: options.Sheet = None
    compile_seconds: options.CompileSeconds = Budget.seconds
    compile_megabytes: options.CompileMegabytes = Budget.megabytes
    exact: options.Exact = False


@dataclass(frozen=True)
class Task:
    """`extras` are the further arguments of the classifier's `fit` and `compare`."""

    model: SemiSupervisedClassifier
    features: pd.DataFrame
    labels: pd.DataFrame
    extras: dict[str, Any]
    rules: Rules | None
    drawn: Subsample | None = None

    @property
    def rows(self) -> pd.DataFrame | Subsample:
        """The features, as X."""
        return self.drawn.showing(self.features) if self.drawn else self.features


def read_task(table: Path, chosen: Options, method: str = "auto", *, whole: bool = False) -> Task:
    """Of a large Parquet table only some rows are held, unless it is to be read `whole`."""
    if chosen.tags or is_conll(table):
        raise SemipriorError(
            "tags have one method, so there is nothing to compare. `fit` scores it with the "
            "unlabelled rows and without them."
        )
    if chosen.rules is None and not chosen.labels and ".arff" not in table.name.lower():
        raise _no_labels()
    if chosen.exact and chosen.learn_rules:
        raise SemipriorError(
            "--exact needs the rules beforehand. Write them with `semiprior rules learn`, and give "
            "them with --rules in place of --learn-rules."
        )
    from semiprior.io import arff
    from semiprior.io.reading import TableFile
    from semiprior.io.totals import without_totals
    from semiprior.rules import Rules

    budget = options.budget_for(chosen.compile_seconds, chosen.compile_megabytes, chosen.exact)
    rules = Rules.load(chosen.rules, budget=budget) if chosen.rules else None
    drawn = None if whole or not is_parquet(table) else _drawn(table, chosen, rules)
    frame = drawn.frame if drawn else TableFile(table, chosen.encoding, chosen.sheet).read()
    frame = frame if drawn else without_totals(frame)
    frame = options.labelled_as(frame, rules, chosen.unknown) if rules else frame
    names = options.matching_columns(frame, chosen.labels or [], "--labels")
    if rules is None:
        names, rules = _declared(table, chosen, frame, names, budget)
    else:
        names = _labels_of(rules, frame, names, chosen)
        frame = frame.reindex(columns=list(dict.fromkeys([*frame.columns, *names])))
    frame = options.without_marks(frame, names, chosen.unknown)
    if arff.WEIGHT in frame.columns and not chosen.row_weights:
        chosen = replace(chosen, row_weights=arff.WEIGHT)
    roles = _roles(frame, chosen, names, rules)
    unused = {name for flag in ("--ignore", *_OF_ROWS) for name in roles[flag]}.difference(
        rules.inputs if rules else []
    )
    ignored = [name for name in frame.columns if name in unused]
    features = frame.drop(columns=names)
    sample = chosen.label_sample and TableFile(chosen.label_sample, chosen.encoding).read()

    from semiprior.data.label_checks import suspect_labels
    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.io.suggested import recalled

    labels = frame[names]
    for warning in suspect_labels(labels):
        warnings.warn(warning, stacklevel=1)
    models = {"text_model": chosen.text_model, "image_model": chosen.image_model}
    model = SemiSupervisedClassifier(
        rules,
        method,
        metric=chosen.metric,
        costs=chosen.costs,
        sampling=chosen.sampling,
        output=chosen.output,
        weight=chosen.weight,
        learn_rules=chosen.learn_rules,
        text=roles["--text"] or None,
        image=roles["--image"] or None,
        words=chosen.words,
        ignore=ignored or None,
        read_as=_kinds(frame.drop(columns=ignored), chosen.read_as or []) or None,
        unknown=chosen.unknown,
        steps=chosen.steps,
        skip_invalid=chosen.skip_invalid,
        random_state=chosen.seed,
        verbose=True,
        device=chosen.device,
    ).set_params(**{name: given for name, given in models.items() if given})
    suggested = recalled(table, frame, labels.notna().any(axis=1).to_numpy())
    extras = {key: frame[name] for flag, key in _OF_ROWS.items() for name in roles[flag]}
    extras |= {"label_sample": sample, "suggested": suggested}
    return Task(model, features, labels, extras, rules, drawn)


def _drawn(table: Path, chosen: Options, rules: Rules | None) -> Subsample | None:
    from semiprior.data.label_checks import as_marks
    from semiprior.data.source import draw, if_large
    from semiprior.training.distributed import Processes
    from semiprior.training.run import seed_from

    if not (large := if_large(table)):
        return None
    head = large.head
    names = options.matching_columns(head, chosen.labels or [], "--labels") if not rules else []
    if rules:
        names = _labels_of(rules, options.labelled_as(head, rules, None), [], chosen)
    how = as_marks(chosen.unknown), seed_from(chosen.seed), Processes(chosen.device)
    return draw(large, names, rules, *how, verbose=True)


def _kinds(features: pd.DataFrame, given: list[str]) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for each in given:
        columns, _, kind = each.rpartition("=")
        if not columns or not kind.strip():
            raise SemipriorError(f"--read-as takes COL=KIND, as in zip=category, and not `{each}`.")
        names = options.matching_columns(features, [columns], "--read-as")
        kinds |= dict.fromkeys(names, kind.strip().lower())
    return kinds


def _no_labels() -> SemipriorError:
    return SemipriorError(
        "Say which columns are labels: give --rules FILE or --labels A,B. To tag words, give "
        "--text COL and --tags COL, or a file that ends in .conll."
    )


def _declared(
    table: Path, chosen: Options, frame: pd.DataFrame, names: list[str], budget: Budget
) -> tuple[list[str], Rules | None]:
    """The labels, and the rules of their hierarchy if the table itself declares one."""
    from semiprior.io.provenance import require_columns
    from semiprior.io.reading import TableFile
    from semiprior.rules import Rules

    if names:
        return names, None
    if (declared := TableFile(table, chosen.encoding).declared_labels()) is None:
        raise _no_labels()
    require_columns(frame, declared.names, "the file declares as a label")
    print(f"Labels, as {table} has them: {some_of(declared.names, 6)}.", file=sys.stderr)
    if declared.edges is None:
        return declared.names, None
    some_are_empty = bool(frame[declared.names].isin([0, "0"]).all(axis=1).any())
    rules = Rules.from_hierarchy(declared.edges, allow_empty=some_are_empty, budget=budget)
    return declared.names, rules


def _labels_of(rules: Rules, frame: pd.DataFrame, names: list[str], chosen: Options) -> list[str]:
    from semiprior.io.provenance import require_columns

    # With no label at all, a table may lack their columns. With some, a missing one is a slip.
    has_hints = rules.knowledge.heuristics or rules.knowledge.texts or chosen.text
    spelt = {str(title).casefold() for title in frame.columns}
    is_bare = has_hints and spelt.isdisjoint(name.casefold() for name in rules.outputs)
    needed = rules.inputs if is_bare else [*rules.needed_among(frame), *rules.inputs]
    require_columns(frame, needed, f"{chosen.rules} declares")
    if names and set(names) != set(rules.labels):
        raise SemipriorError(
            f"--labels differs from the labels of {chosen.rules}: {some_of(rules.labels)}. With "
            "--rules, leave it out."
        )
    return rules.outputs


def _roles(
    frame: pd.DataFrame, chosen: Options, labels: list[str], rules: Rules | None
) -> dict[str, list[str]]:
    patterns = {
        "--ignore": chosen.ignore,
        "--text": chosen.text,
        "--image": chosen.image,
        "--group": chosen.group and [chosen.group],
        "--time": chosen.time and [chosen.time],
        "--row-weights": chosen.row_weights and [chosen.row_weights],
    }
    roles = {flag: options.matching_columns(frame, p or [], flag) for flag, p in patterns.items()}
    for flag in (flag for flag in _OF_ROWS if len(roles[flag]) > 1):
        raise SemipriorError(f"{flag} takes one column, not {some_of(roles[flag])}.")
    owners: dict[str, str] = {}
    inputs, texts = (rules.inputs, rules.knowledge.texts) if rules else ([], ())
    for flag, names in roles.items():
        for name in names:
            is_allowed = flag in _OF_ROWS or (flag == "--text" and name in texts)
            if name in labels or (name in inputs and not is_allowed):
                raise SemipriorError(f"`{name}` is a label or an input, so {flag} cannot name it.")
            owner = owners.setdefault(name, flag)
            if owner != flag and not (owner in ("--ignore", *_OF_ROWS) and flag in _OF_ROWS):
                raise SemipriorError(f"{owner} and {flag} both name `{name}`. Keep one.")
    return roles
