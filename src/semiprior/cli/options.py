"""Arguments that several commands share, and their checks."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from dataclasses import is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semiprior.circuits.budget import Budget
from semiprior.errors import SemipriorError
from semiprior.io.formats import PARQUET
from semiprior.io.locations import Files, Location, is_table_name, location_of, paths_of

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.rules import Rules


Tables = Annotated[
    list[str],
    typer.Argument(
        metavar="TABLE...",
        help="CSV, Excel, JSON, ARFF, CoNLL, Parquet, pictures: files or a folder. Or a database.",
    ),
]
Sql = Annotated[
    str | None, typer.Option(metavar="SQL", help="The SELECT, for a SQLite file or a URL.")
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `fit` wrote.")]
LabelsFrom = Annotated[
    list[Path] | None,
    typer.Option(metavar="TABLE", help="Labels in a table of their own, joined by the key."),
]
AllowDrift = Annotated[
    bool, typer.Option("--allow-drift", help="Go on though the rows are unlike those of training.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Labels = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="The label columns. Repeatable; * is a wildcard."),
]
Unknown = Annotated[
    list[str] | None,
    typer.Option(metavar="MARK", help="A mark that means no label, such as NA. Repeatable."),
]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="A text table's, such as cp1252.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page.")]
CompileSeconds = Annotated[
    float, typer.Option(min=0.1, max=1e6, help="Time to compile the rules whole.")
]
CompileMegabytes = Annotated[int, typer.Option(min=1, help="Memory to compile the rules in.")]
Exact = Annotated[
    bool, typer.Option("--exact", help="Refuse rules that are too hard to compile whole.")
]
RowSeconds = Annotated[
    float | None,
    typer.Option(min=0.001, max=1e6, help="The solver's time for a row, if the rules need it."),
]


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each field of the command's parameters that are dataclasses, in their place.

    A `Location` becomes the argument TABLE and the option --query.
    """
    every = inspect.signature(command, eval_str=True).parameters.values()
    kinds = {each.name: each.annotation for each in every}
    groups = {name: kinds[name] for name in kinds if is_dataclass(kinds[name])}
    hints = {name: inspect.get_annotations(kind, eval_str=True) for name, kind in groups.items()}
    parameters = [each for each in every if each.name not in groups]
    if has_table := kinds.get("table") == Location:
        parameters = [x.replace(annotation=Tables) if x.name == "table" else x for x in parameters]
        parameters.append(parameters[-1].replace(name="query", annotation=Sql, default=None))
    for name, kind in groups.items():
        fields = inspect.signature(kind).parameters.values()
        parameters += [each.replace(annotation=hints[name][each.name]) for each in fields]

    @functools.wraps(command)
    def expanded(**given: Any) -> None:
        for name, kind in groups.items():
            given[name] = kind(**{field: given.pop(field) for field in hints[name]})
        if has_table:
            given["table"] = location_of(given["table"], given.pop("query"))
        command(**given)

    expanded.__annotations__ = {each.name: each.annotation for each in parameters}
    expanded.__dict__["__signature__"] = inspect.Signature(parameters)
    return expanded


def budget_for(seconds: float, megabytes: int, exact: bool) -> Budget:
    """The size that the compiler may reach grows with its time."""
    size = round(Budget.size * seconds / Budget.seconds)
    return Budget(seconds, megabytes, size, exact=exact)


def check_output(out: Path, *given: Location | None, flag: str = "--out") -> None:
    """Refuse now what would fail, or destroy an input, only after the work is done."""
    inputs = [path for each in given if each for path in paths_of(each)]
    if out.is_dir():
        raise SemipriorError(f"{out}: this is a folder. Give {flag} the name of a file.")
    if not out.parent.is_dir():
        raise SemipriorError(f"{out}: the folder {out.parent} does not exist. Create it first.")
    if not out.exists() and not os.access(out.parent, os.W_OK):
        raise SemipriorError(f"{out}: the folder {out.parent} cannot be written to.")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise SemipriorError(f"{out}: this is also an input. Give {flag} another name.")
    for folder in (path for path in inputs if path.is_dir()):
        if out.suffix.lower() in PARQUET and folder.resolve() in out.resolve().parents:
            raise SemipriorError(f"{out}: it would become part of the table {folder}. Move {flag}.")

    for each in given:
        if (
            isinstance(each, Files)
            and out.resolve().parent == Path(each.name).resolve()
            and is_table_name(out)
        ):
            raise SemipriorError(f"{out}: it would become part of the table {each}. Move {flag}.")


def check_not_attached(out: Path, rules: Rules | None, flag: str = "--out") -> None:
    """Refuse to replace a table that the rules read. A model knows it by its contents alone."""
    for name, text in rules.source.attachments.items() if rules and out.is_file() else ():
        with out.open(encoding="utf-8-sig", errors="replace") as stream:
            if stream.read(len(text) + 1) == text:
                raise SemipriorError(
                    f"{out}: the rules read this, as {name}. Give {flag} another name."
                )


def beside(theirs: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """Both frames' columns. One of ours whose title is taken gets an underscore after it."""
    import pandas as pd

    def free(title: str) -> str:
        return free(f"{title}_") if title in theirs.columns else title

    return pd.concat([theirs, ours.rename(columns=free)], axis=1)
