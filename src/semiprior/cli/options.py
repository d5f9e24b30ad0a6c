"""Arguments that several commands share, and their checks."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from semiprior.circuits.budget import Budget
from semiprior.errors import DataError, ModelFileError, SemipriorError, did_you_mean
from semiprior.tables.places import table_name

if TYPE_CHECKING:
    import pandas as pd

    from semiprior.estimators.classifier import SemiSupervisedClassifier

Table = Annotated[Path, typer.Argument(metavar="TABLE", help="CSV, TSV, Excel, Parquet or ARFF.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `fit` wrote.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Labels = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="The label columns. Repeatable; * is a wildcard."),
]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="A text table's, such as cp1252.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page.")]
CompileSeconds = Annotated[
    float, typer.Option(min=0.1, max=1e6, help="Time to compile the rules whole.")
]
CompileMegabytes = Annotated[int, typer.Option(min=1, help="Memory to compile the rules in.")]
RowSeconds = Annotated[
    float | None,
    typer.Option(min=0.001, max=1e6, help="The solver's time for a row, if the rules need it."),
]


def budget_for(seconds: float, megabytes: int) -> Budget:
    """The size that the compiler may reach grows with its time."""
    return Budget(seconds, megabytes, size=round(Budget.size * seconds / Budget.seconds))


def matching_columns(frame: pd.DataFrame, patterns: Sequence[str], option: str) -> list[str]:
    """The columns that the patterns name. A comma inside brackets does not split."""
    titles = list(frame.columns)
    found: list[str] = []
    for pattern in patterns:
        parts = [pattern] if pattern in titles else re.split(r",(?![^\[(]*[\])])", pattern)
        for part in filter(None, map(str.strip, parts)):
            wildcard = re.compile(".*".join(map(re.escape, part.split("*"))), re.DOTALL)
            matches = [part] if part in titles else list(filter(wildcard.fullmatch, titles))
            if not matches:
                raise DataError(
                    f"{table_name(frame)}: no column is called `{part}`, which {option} names."
                    f"{did_you_mean(part, titles)}"
                )
            found += matches
    return list(dict.fromkeys(found))


def check_output(out: Path, *inputs: Path | None, flag: str = "--out") -> None:
    """Refuse now what would fail, or destroy an input, only after the work is done."""
    if out.is_dir():
        raise SemipriorError(f"{out}: this is a folder. Give {flag} the name of a file.")
    if not out.parent.is_dir():
        raise SemipriorError(f"{out}: the folder {out.parent} does not exist. Create it first.")
    if not out.exists() and not os.access(out.parent, os.W_OK):
        raise SemipriorError(f"{out}: the folder {out.parent} cannot be written to.")
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise SemipriorError(f"{out}: this is also an input. Give {flag} another name.")


def load_classifier(path: Path, row_seconds: float | None) -> SemiSupervisedClassifier:
    from dataclasses import replace

    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.estimators.loading import load

    model = load(path)
    if not isinstance(model, SemiSupervisedClassifier):
        raise ModelFileError(f"{path}: this is a {model.kind}. Open it with semiprior.load.")
    if row_seconds is not None:
        model.rules_.budget = replace(model.rules_.budget, row_seconds=row_seconds)
    return model.set_params(verbose=True)


def copied_columns(model: SemiSupervisedClassifier, frame: pd.DataFrame) -> pd.DataFrame:
    """The columns that `fit` ignored, which tell the user which row is which."""
    return frame[[name for name in model.ignored_columns_ if name in frame.columns]]


def beside(theirs: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """Both frames' columns. One of ours whose title is taken gets an underscore after it."""
    import pandas as pd

    def free(title: str) -> str:
        return free(f"{title}_") if title in theirs.columns else title

    return pd.concat([theirs, ours.rename(columns=free)], axis=1)
