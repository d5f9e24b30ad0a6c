"""`semiprior fit`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from semiprior.circuits.budget import Budget
from semiprior.cli import options
from semiprior.cli.phrases import APPROXIMATE
from semiprior.errors import SemipriorError, counted, some_of


def fit(
    table: options.Table,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to write the model.")],
    rules: Annotated[Path | None, typer.Option(metavar="FILE", help="The rules file.")] = None,
    labels: options.Labels = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="A column that is no feature; `predict` copies it."),
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="auto, supervised, or a prior or recipe.")
    ] = "auto",
    label_sample: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Labels that belong to no row.")
    ] = None,
    learn_rules: Annotated[
        bool, typer.Option("--learn-rules", help="Learn rules from the labels, and obey them.")
    ] = False,
    output: Annotated[
        Literal["posterior", "independent"] | None,
        typer.Option(help="What the network is trained to give, if not the method's own."),
    ] = None,
    weight: Annotated[
        float | None, typer.Option(help="The unlabelled rows' weight, if not the method's own.")
    ] = None,
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Go on without labels that break the rules.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes the model.")] = 0,
    compile_seconds: options.CompileSeconds = Budget.seconds,
    compile_megabytes: options.CompileMegabytes = Budget.megabytes,
) -> None:
    """Fit a model to a table in which some label cells are empty."""
    if rules is None and not labels:
        raise SemipriorError("Say which columns are labels: give --rules FILE or --labels A,B.")
    options.check_output(out, table, rules, label_sample)

    from semiprior.rules import Rules
    from semiprior.tables.places import require_columns
    from semiprior.tables.reading import read_table

    budget = options.budget_for(compile_seconds, compile_megabytes)
    parsed = Rules.load(rules, budget=budget) if rules else None
    frame = read_table(table)
    names = options.matching_columns(frame, labels or [], "--labels")
    ignored = options.matching_columns(frame, ignore or [], "--ignore")
    if parsed is not None:
        require_columns(frame, parsed.names, f"{rules} declares")
        if names and set(names) != set(parsed.labels):
            raise SemipriorError(
                f"--labels differs from the labels of {rules}: {some_of(parsed.labels)}. With "
                "--rules, leave it out."
            )
        names = parsed.labels
    for name in set(ignored).intersection(parsed.names if parsed else names):
        raise SemipriorError(f"`{name}` is a label or an input, so --ignore cannot name it.")

    from semiprior.estimators.classifier import SemiSupervisedClassifier

    model = SemiSupervisedClassifier(
        parsed,
        method,
        output=output,
        weight=weight,
        learn_rules=learn_rules,
        skip_invalid=skip_invalid,
        random_state=seed,
        verbose=True,
    )
    sample = read_table(label_sample) if label_sample else None
    model.fit(frame.drop(columns=names + ignored), frame[names], label_sample=sample)
    model.ignored_columns_ = ignored
    model.save(out)

    whole, partly, unlabelled = model.row_counts_
    print(
        f"Fitted to {counted(whole + partly + unlabelled, 'row')}: {whole:,} labelled, "
        f"{partly:,} partly labelled, {unlabelled:,} unlabelled."
    )
    if learn_rules:
        print(f"Learnt {counted(len(model.rules_.theory.rules), 'rule')}, which predictions obey.")
    if len(model.skipped_rows_):
        print(f"Skipped as breaking the rules: {counted(len(model.skipped_rows_), 'row')}.")
    if model.rules_.evaluator == "blocks":
        print(APPROXIMATE)
    print(f"Wrote {out}.")
