"""`semiprior demo`."""

from __future__ import annotations

import shlex
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from semiprior.errors import SemipriorError
from semiprior.files import write_whole
from semiprior.progress import Progress

if TYPE_CHECKING:
    import pandas as pd


def demo(
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where to leave the tables and the rules.")
    ] = Path("semiprior-demo"),
) -> None:
    """Sort messages with no labels at all, and then read digits from a few labels and rules."""
    from semiprior.cli import digit_facts

    _write(out, demo_files())
    try:
        _sort_messages()
    except SemipriorError as error:  # the pretrained model has to be downloaded
        print(f"The messages are skipped: {error}", file=sys.stderr)
    _read_digits(*digit_facts.tables(seed=0))

    print(f"\nThe tables and the rules are in {out}. To do it yourself:\n")
    print(f"  cd {shlex.quote(str(out))}")
    print("  semiprior fit messages.csv --rules topics.rules --out topics.model")
    print("  semiprior evaluate topics.model checked_messages.csv")
    print("  semiprior fit few_labels.csv --rules digits.rules --out digits.model")
    print("  semiprior evaluate digits.model test.csv")


def demo_files() -> dict[str, str]:
    from semiprior.cli import digit_facts as digits, shop_messages as shop

    names = ["messages.csv", "checked_messages.csv", "few_labels.csv", "test.csv"]
    names += ["inbox.csv", "inbox_answers.csv"]
    made = [*shop.tables(seed=0), *digits.tables(seed=0), *shop.inbox(seed=1)]
    tables = zip(names, made, strict=True)
    return {name: table.to_csv(index=False, lineterminator="\n") for name, table in tables} | {
        "topics.rules": "\n".join([shop.NAMES, shop.DESCRIPTIONS, shop.HEURISTICS, shop.SHARES]),
        "digits.rules": digits.DECLARATIONS + "\n" + digits.CONSTRAINTS,
    }


def _sort_messages() -> None:
    from semiprior.cli import shop_messages as task
    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.features.backbones import has_text_extra
    from semiprior.features.text_models import AUTO, NO_MODEL
    from semiprior.rules import Rules

    train, test = task.tables(seed=0)
    print(f"{len(train):,} made-up messages to a shop have no labels. This is all that is known:\n")
    everything = task.NAMES + task.DESCRIPTIONS + task.HEURISTICS + task.SHARES
    print(textwrap.indent(everything.split("\n", 1)[1], "  "), flush=True)
    reader = AUTO if has_text_extra() else NO_MODEL
    if reader == NO_MODEL:
        print("The extra `text` is missing, so the messages are read by their words alone.")
    fits = {"the topics' names": task.NAMES, "all of the above": everything}
    lines = [f"{f'On {len(test):,} more messages':<42}{'right':>10}"]
    with Progress("Training two models", len(fits)) as progress:
        for title, text in fits.items():
            model = SemiSupervisedClassifier(Rules.parse(text), text_model=reader, random_state=0)
            model.fit(train)
            lines.append(f"  {title:<40}{model.score(test, test):>10.1%}")
            progress.advance()
    worst = min(model.feedback_.rules, key=lambda rule: rule.trust)
    print(*lines, f"The least trusted rule, at {worst.trust:.0%}: {worst.rule}\n", sep="\n")


def _read_digits(train: pd.DataFrame, test: pd.DataFrame) -> None:
    from semiprior.cli import digit_facts as task
    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.rules import Rules

    bare, rules = Rules.parse(task.DECLARATIONS), Rules.parse(task.DECLARATIONS + task.CONSTRAINTS)
    print(
        f"Of {len(train):,} handwritten digits, {task.LABELLED} are fully labelled and "
        f"{task.WITH_ONE_FACT} have one fact each.\nThe rest have no label. The rules:\n"
    )
    print(textwrap.indent(task.CONSTRAINTS, "  "), flush=True)
    lines = [
        f"{f'On {len(test):,} rows of unseen images':<42}{'all right':>10}{'obey the rules':>16}"
    ]
    features, labels = train.drop(columns=task.LABELS), train[task.LABELS]
    fits = [
        ("labels only", bare, "supervised"),
        ("labels and unlabelled rows", bare, "recipe"),
        ("labels and the rules", rules, "supervised"),
        ("labels, the rules and unlabelled rows", rules, "recipe"),
    ]
    with Progress("Training four models", len(fits)) as progress:
        for title, used, method in fits:
            model = SemiSupervisedClassifier(used, method, random_state=0).fit(features, labels)
            right, valid = model.score(test, test), rules.holds(model.predict(test)).mean()
            lines.append(f"  {title:<40}{right:>10.1%}{valid:>16.1%}")
            progress.advance()
    print(*lines, sep="\n")


def _write(folder: Path, texts: dict[str, str]) -> None:
    for name, text in texts.items():
        if (folder / name).exists() and (folder / name).read_bytes() != text.encode():
            raise SemipriorError(
                f"{folder / name}: this file differs from the demo's own. Move it, or give --out "
                "another folder."
            )
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        with write_whole(folder / name) as stream:
            stream.write(text.encode())
