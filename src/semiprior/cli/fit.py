"""`semiprior fit`."""

import shlex
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from semiprior.cli import options
from semiprior.cli.engine import Engine
from semiprior.cli.fit_options import FitOptions
from semiprior.cli.options import with_options
from semiprior.cli.phrases import columns_in_words, rows_in_words
from semiprior.cli.regression import reading_of_numbers
from semiprior.cli.tagging import reading_of_tags
from semiprior.errors import SemipriorError, counted, some_of
from semiprior.files import is_stream, write_whole
from semiprior.io.locations import Location


@with_options
def fit(
    chosen: FitOptions,
    engine: Engine,
    table: Location,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to write the model.")],
    method: Annotated[
        str, typer.Option(metavar="NAME", help="auto, supervised, or a prior or recipe.")
    ] = "auto",
    report: options.Report = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from where the same command was stopped.")
    ] = False,
) -> None:
    """Fit a model to a table in which some label cells are empty, or all."""
    inputs = (table, chosen.rules, chosen.label_sample, chosen.costs, *(chosen.labels_from or ()))
    options.check_output(out, *inputs)
    engine.check(table)
    if report:
        options.check_output(report, *inputs, flag="--report")
        if report.resolve() == out.resolve():
            raise SemipriorError("--report and --out name the same file. Give each its own.")
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    if resume and not checkpoint.exists():
        print(f"There is no {checkpoint}, so the fit starts afresh.", file=sys.stderr)

    said, kept_in = _kept_warnings(), None if is_stream(out) else checkpoint
    model, source = _read(chosen, table, method, checkpoint if resume else None)
    for path, flag in [(out, "--out"), (report, "--report")]:
        if path:
            options.check_not_attached(path, source.rules, flag)
    if engine.is_ray:
        from semiprior.cli.embedding import embed_ahead

        embed_ahead(model, source, table, engine)
    try:
        model.fit(source, None, checkpoint=kept_in, resume=resume)
    except KeyboardInterrupt:
        if checkpoint.exists():
            print("Stopped. To go on, add --resume to the same command.", file=sys.stderr)
        raise

    from semiprior.training.distributed import is_first_process

    if not is_first_process():
        return
    model.save(out)
    if report:
        from semiprior.report.page import fit_page

        with write_whole(report) as stream:
            stream.write(fit_page(model, source.X, source.y, said).encode())
    checkpoint.unlink(missing_ok=True)

    readings = {"tagger": reading_of_tags, "regressor": reading_of_numbers}
    print(*readings.get(model.model_.kind, _reading_of_labels)(model, source), sep="\n")
    print(f"Wrote {' and '.join(shlex.quote(str(path)) for path in (out, report) if path)}.\n")
    if feedback := getattr(model, "feedback_", None):
        from semiprior.report.feedback import in_words

        print(*in_words(feedback, source.X), "", sep="\n")
    print(model.verdict_)


def _read(
    chosen: FitOptions, table: Location, method: str, resumed: Path | None
) -> tuple[Any, Any]:
    """The estimator, and the table's `TableSource`."""
    if chosen.are_for_tags(table):
        return chosen.tagger(table, method)
    from semiprior.persist.checkpoint_file import CheckpointFile

    holds_all = CheckpointFile(resumed, resumed is not None).reader.holds_all
    return chosen.estimator(table, method, holds_all=holds_all)


def _reading_of_labels(model: Any, source: Any) -> Iterator[str]:
    yield rows_in_words(model.row_counts_, "row")
    if len(model.used_rows_) + model.copied_rows_ < sum(model.row_counts_):
        drawn = f"{len(model.used_rows_):,} of them, chosen at random"
        if model.streamed_rows_:
            drawn += f", and streamed all {model.streamed_rows_:,} that have labels"
        yield f"Training drew on {drawn}."
    yield from columns_in_words(model.columns_)
    if listed := model.form_.listed:
        labels = some_of(model.rules_.labels, 8)
        yield f"Read `{listed.title}` as lists, of the yes/no labels {labels}."
    elif not model.declares_values_:
        yield from _numbers_as_classes(model)
    if model.learn_rules:
        yield f"Learnt {counted(len(model.rules_.theory.rules), 'rule')}, which predictions obey."
    if len(model.skipped_rows_):
        yield f"Skipped as breaking the rules: {counted(len(model.skipped_rows_), 'row')}."


def _numbers_as_classes(model: Any) -> Iterator[str]:
    """Numbers could also be a quantity, so `fit` says which it chose."""
    told, values = model.read_as or {}, model.rules_.values
    names = [
        name
        for name, own in values.items()
        if name not in told and len(own) > 2 and not any(isinstance(x, str) for x in own)
    ]
    if names:
        advice = f"To predict a number, give --read-as {shlex.quote(f'{names[0]}=number')}"
        yield f"Read {some_of([f'`{name}`' for name in names], 4)} as classes. {advice}."


def _kept_warnings() -> list[str]:
    """It gains each warning that is shown from now on, until `main` puts its handler back."""
    said: list[str] = []
    show = warnings.showwarning

    def keep_and_show(message: Warning | str, *details: Any, **more: Any) -> None:
        said.append(str(message))
        show(message, *details, **more)

    warnings.showwarning = keep_and_show
    return said
