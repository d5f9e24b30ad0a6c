"""`semiprior rules check`."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semiprior.circuits.budget import Budget
from semiprior.cli import options
from semiprior.cli.answer_cache import Answer, AnswerCache
from semiprior.cli.phrases import big_number
from semiprior.cli.regression import check_numeric_rules
from semiprior.errors import counted, some_of
from semiprior.io.locations import location_of

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.report.data_check import DataCheck
    from semiprior.report.rule_check import RuleCheck

_MOST_LINES = 25


def check(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .rules, .cnf or .sdd file.")],
    data: Annotated[
        list[str] | None, typer.Option(metavar="TABLE", help="Show which rules its rows break.")
    ] = None,
    query: options.Sql = None,
    as_json: options.AsJson = False,
    search_seconds: Annotated[
        float, typer.Option(min=0, help="Time to look for implied rules; as much for values.")
    ] = 10.0,
    compile_seconds: options.CompileSeconds = Budget.seconds,
    compile_megabytes: options.CompileMegabytes = Budget.megabytes,
    exact: options.Exact = False,
    unknown: options.Unknown = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
) -> None:
    """Count the valid labels, and find forced labels, needless rules and rows that break rules."""
    data = data or None
    budget = options.budget_for(compile_seconds, compile_megabytes, exact)
    cache = AnswerCache(file, as_json, search_seconds, budget)
    if data is None and (answer := cache.fetch()):
        for warning in answer.warnings:
            warnings.warn(warning, stacklevel=1)
        print(answer.text)
        return
    from semiprior.report.rule_check import check_rules
    from semiprior.rules import Rules

    with _heard() as said:
        rules = Rules.load(file, budget=budget)
        frame = of_data = None
        if rules.linear:
            from semiprior.io.reading import TableFile

            frame = TableFile(location_of(data, query), encoding, sheet).read() if data else None
            check_numeric_rules(rules, frame, as_json=as_json)
            return
        if data is not None:
            from semiprior.data.label_columns import labelled_as
            from semiprior.io.reading import TableFile
            from semiprior.report.data_check import check_data

            frame = labelled_as(
                TableFile(location_of(data, query), encoding, sheet).read(), rules, unknown
            )
            of_data = check_data(rules, frame)
        found = check_rules(rules, search_seconds)
    if as_json:
        sys.set_int_max_str_digits(0)  # a count can run to 30,000 digits
        lines = [json.dumps(asdict(found) | {"data": of_data and asdict(of_data)}, indent=2)]
    else:
        lines = [*_about_rules(found, rules.has_inputs)]
        lines += _about_data(of_data, frame) if of_data else []
    print(*lines, sep="\n")
    # Where time ran out, another try may get further.
    if data is None and found.exact and not found.lines_not_checked:
        cache.store(Answer("\n".join(lines), said), rules.source.attachments)


@contextmanager
def _heard() -> Iterator[list[str]]:
    """The warnings that are shown meanwhile."""
    said, show = [], warnings.showwarning

    def hear(message: Warning | str, *details: Any) -> None:
        said.append(str(message))
        show(message, *details)

    with warnings.catch_warnings():
        warnings.showwarning = hear  # type: ignore[assignment]
        yield said


def _about_rules(found: RuleCheck, has_inputs: bool) -> Iterator[str]:
    soft = f" ({found.soft_rules:,} soft)" if found.soft_rules else ""
    derived = f"{found.derived:,} derived, " if found.derived else ""
    yield (
        f"{counted(found.labels, 'label')}, {derived}{counted(found.inputs, 'input')}, "
        f"{counted(found.rules, 'rule')}{soft}; {counted(found.width, 'logit')}"
    )
    if found.rules_of_thumb or found.descriptions or found.shares:
        yield (
            f"Hints: {counted(found.rules_of_thumb, 'rule')} of thumb, "
            f"{counted(found.descriptions, 'description')}, {counted(found.shares, 'share')}"
        )
    title = "Valid labels, with each value of the inputs" if has_inputs else "Valid labels"
    bound = "" if found.exact else "not counted; at most "
    yield f"{title}: {bound}{big_number(found.count_at_most)}"
    if found.evaluator == "blocks":
        size = f"{found.blocks}, with {found.edges:,} edges"
        yield f"Evaluator: blocks ({size}) and a solver; probabilities are approximate"
        if found.constraints_in_no_block:
            left_out = counted(found.constraints_in_no_block, "constraint")
            yield f"  In no block, and so enforced by the solver alone: {left_out}."
    else:
        size = f" of {found.edges:,} edges" if found.edges else ""
        yield f"Evaluator: {found.evaluator}{size}, exact"

    if found.forced is None or found.impossible is None:
        yield "Forced and impossible values: time ran out; raise --search-seconds."
    else:
        forced = [f"{name} = {_spelt(value)}" for name, value in found.forced.items()]
        impossible = [
            f"{name} = {_spelt(value)}"
            for name, values in found.impossible.items()
            for value in values
            if name not in found.forced or value is True
        ]
        yield f"Forced: {some_of(forced, _MOST_LINES) or 'none'}"
        yield f"Impossible: {some_of(impossible, _MOST_LINES) or 'none'}"

    yield f"Rules that others imply: {len(found.implied) or 'none'}"
    yield from _first([f"  line {line.line}: {line.rule}" for line in found.implied])
    if found.lines_not_checked:
        unchecked = counted(found.lines_not_checked, "line")
        yield f"  Time ran out with {unchecked} unchecked; raise --search-seconds."


def _about_data(found: DataCheck, frame: pd.DataFrame) -> Iterator[str]:
    from semiprior.io.provenance import row_name

    yield ""
    yield (
        f"Rows that break the rules: {found.invalid_rows:,} of {found.rows:,} "
        f"({found.labelled_rows:,} have labels)"
    )
    entries = []
    for breach in found.broken:
        place = f"line {breach.line}: " if breach.line else ""
        rows = ", ".join(row_name(frame, row - 1) for row in breach.rows[:5])
        more = f" and {breach.count - 5:,} more" if breach.count > 5 else ""
        allowed = ", which a soft rule allows" if breach.soft else ""
        times = counted(breach.count, "row")
        entries.append(f"  {place}{breach.rule}\n    broken by {times}{allowed}: {rows}{more}")
    yield from _first(entries)


def _first(entries: list[str]) -> Iterator[str]:
    yield from entries[:_MOST_LINES]
    if len(entries) > _MOST_LINES:
        yield f"  and {len(entries) - _MOST_LINES:,} more; --json gives all."


def _spelt(value: object) -> object:
    return ("yes" if value else "no") if isinstance(value, bool) else value
