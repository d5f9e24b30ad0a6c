"""`semiprior compare`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from semiprior.cli import options
from semiprior.cli.fit_options import FitOptions
from semiprior.cli.options import with_options
from semiprior.errors import SemipriorError, counted
from semiprior.files import write_whole
from semiprior.io.locations import Location


@with_options
def compare(
    chosen: FitOptions,
    table: Location,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only these, beside supervised. Repeatable."),
    ] = None,
    report: options.Report = None,
    as_json: options.AsJson = False,
) -> None:
    """Score every method on the same folds of the labelled rows."""
    if report:
        options.check_output(
            report, table, chosen.rules, chosen.label_sample, chosen.costs, flag="--report"
        )
    if chosen.are_for_tags(table):
        raise SemipriorError(
            "tags have one method, so there is nothing to compare. `fit` scores it with the "
            "unlabelled rows and without them."
        )
    model, source = chosen.classifier(table, "auto")
    if report:
        options.check_not_attached(report, source.rules, "--report")
    names = [name.strip() for each in method or [] for name in each.split(",")]
    scores = model.compare(source, None, methods=names)

    from semiprior.training.distributed import is_first_process

    if not is_first_process():
        return
    if report:
        from semiprior.report.page import comparison_page

        with write_whole(report) as stream:
            stream.write(comparison_page(Path(str(table)).name, scores).encode())
    if as_json:
        print(json.dumps([asdict(score) for score in scores], indent=2))
        return
    from semiprior.decisions.goals import WORDINGS

    wording, rows = WORDINGS[scores[0].metric], counted(scores[0].rows, "held-out row")
    title = "Every label right" if scores[0].metric == "accuracy" else f"The {wording.title}"
    print(f"{title}, in % of {rows}:" if wording.is_share else f"{title}, on {rows}:")
    print(f"  {'method':<14}{'score':>15}{'over supervised':>18}")
    factor, digits = (100, 1) if wording.is_share else (1, 3)
    for each in scores:
        if each.problem:
            print(f"  {each.method:<14}not run: {each.problem}")
            continue
        score, error, gain, gain_error = (
            factor * (figure or 0)
            for figure in (each.score, each.standard_error, each.gain, each.gain_error)
        )
        own, lead = (
            f"{score:.{digits}f} ± {error:.{digits}f}",
            f"{gain:+.{digits}f} ± {gain_error:.{digits}f}",
        )
        lead = "" if each.method == "supervised" else lead
        print(f"  {each.method:<14}{own:>15}{lead:>18}".rstrip())
    print("± is one standard error. A lead of less than two of them may well be chance.")
