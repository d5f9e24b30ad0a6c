"""`semiprior demo`."""

import shlex
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from semiprior.errors import SemipriorError
from semiprior.files import write_whole
from semiprior.progress import Progress


def demo(
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where to leave the tables and the rules.")
    ] = Path("semiprior-demo"),
) -> None:
    """Show on handwritten digits what the rules and the unlabelled rows add."""
    from semiprior.cli import digit_facts as task
    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.rules import Rules

    train, test = task.tables(seed=0)
    texts = {
        "digits.rules": task.DECLARATIONS + "\n" + task.CONSTRAINTS,
        "few_labels.csv": train.to_csv(index=False, lineterminator="\n"),
        "test.csv": test.to_csv(index=False, lineterminator="\n"),
    }
    _write(out, texts)
    rules = Rules.load(out / "digits.rules")
    bare = Rules.parse(task.DECLARATIONS)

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

    print(f"\nThe tables and the rules are in {out}. To do it yourself:\n")
    print(f"  cd {shlex.quote(str(out))}")
    print("  semiprior fit few_labels.csv --rules digits.rules --out digits.model")
    print("  semiprior evaluate digits.model test.csv")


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
