"""`semiprior fit`."""

import shlex
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from semiprior.cli import options
from semiprior.cli.engine import Engine
from semiprior.cli.phrases import columns_in_words, rows_in_words
from semiprior.cli.signatures import with_options
from semiprior.cli.tagger_fit import fit_tagger, refuse_for_tags
from semiprior.cli.task import Options, read_task
from semiprior.errors import SemipriorError, counted
from semiprior.files import is_stream, write_whole
from semiprior.io.formats import is_conll


@with_options
def fit(
    chosen: Options,
    engine: Engine,
    table: options.Table,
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
    inputs = (table, chosen.rules, chosen.label_sample, chosen.costs)
    options.check_output(out, *inputs)
    engine.check(table)
    if chosen.tags or is_conll(table):
        refuse_for_tags({"--report": report, "--resume": resume, "--engine": engine.is_ray})
        fit_tagger(chosen, table, out, method)
        return
    if report:
        options.check_output(report, *inputs, flag="--report")
        if report.resolve() == out.resolve():
            raise SemipriorError("--report and --out name the same file. Give each its own.")
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    if resume and not checkpoint.exists():
        print(f"There is no {checkpoint}, so the fit starts afresh.", file=sys.stderr)

    said = _kept_warnings()
    task = read_task(table, chosen, method, whole=resume and _is_of_format_1(checkpoint))
    model = task.model
    for path, flag in [(out, "--out"), (report, "--report")]:
        if path:
            options.check_not_attached(path, task.rules, flag)
    if engine.is_ray:
        from semiprior.cli.embedding import embed_ahead

        embed_ahead(task, table, engine)
    try:
        kept_in = None if is_stream(out) else checkpoint
        model.fit(task.rows, task.labels, **task.extras, checkpoint=kept_in, resume=resume)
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
            stream.write(fit_page(model, task.features, task.labels, said).encode())
    checkpoint.unlink(missing_ok=True)

    print(rows_in_words(model.row_counts_, "row"))
    if len(model.used_rows_) + model.copied_rows_ < sum(model.row_counts_):
        drawn = f"{len(model.used_rows_):,} of them, chosen at random"
        if model.streamed_rows_:
            drawn += f", and streamed all {model.streamed_rows_:,} that have labels"
        print(f"Training drew on {drawn}.")
    print(*columns_in_words(model.columns_), sep="\n")
    if chosen.learn_rules:
        print(f"Learnt {counted(len(model.rules_.theory.rules), 'rule')}, which predictions obey.")
    if len(model.skipped_rows_):
        print(f"Skipped as breaking the rules: {counted(len(model.skipped_rows_), 'row')}.")
    print(f"Wrote {' and '.join(shlex.quote(str(path)) for path in (out, report) if path)}.\n")
    if model.feedback_:
        from semiprior.report.feedback import in_words

        print(*in_words(model.feedback_, task.features), "", sep="\n")
    print(model.verdict_)


def _kept_warnings() -> list[str]:
    """It gains each warning that is shown from now on, until `main` puts its handler back."""
    said: list[str] = []
    show = warnings.showwarning

    def keep_and_show(message: Warning | str, *details: Any, **more: Any) -> None:
        said.append(str(message))
        show(message, *details, **more)

    warnings.showwarning = keep_and_show
    return said


def _is_of_format_1(checkpoint: Path) -> bool:
    """Such a fit read all of its table."""
    from semiprior.training.checkpoint import version_of

    return version_of(checkpoint) == 1
