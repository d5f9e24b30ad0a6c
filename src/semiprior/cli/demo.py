"""`semiprior demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from semiprior.errors import SemipriorError
from semiprior.files import write_whole


def demo(
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where to leave the tables and the rules.")
    ] = Path("semiprior-demo"),
) -> None:
    """Show on handwritten digits what the rules and the unlabelled rows add."""
    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.report import digit_sums as task
    from semiprior.rules import Rules

    train, test = task.tables(seed=0)
    texts = {
        "digits.rules": task.RULES,
        "few_labels.csv": train.to_csv(index=False, lineterminator="\n"),
        "test.csv": test.to_csv(index=False, lineterminator="\n"),
    }
    _write(out, texts)
    rules = Rules.load(out / "digits.rules")
    bare = Rules.parse(task.RULES.replace("left + right = total", ""))

    print(f"Each of {task.ROWS:,} rows has two handwritten digits. {task.LABELLED} rows give both")
    print(f"digits and their total, {task.WITH_TOTAL} only the total, and the others nothing.")
    print("The one rule: left + right = total\n", flush=True)
    lines = [
        f"{f'On {len(test):,} rows of unseen images':<40}{'all right':>10}{'obey the rule':>15}"
    ]
    for title, used, method in [
        ("labels only", bare, "supervised"),
        ("labels and unlabelled rows", bare, "recipe"),
        ("labels and the rule", rules, "supervised"),
        ("labels, the rule and unlabelled rows", rules, "recipe"),
    ]:
        model = SemiSupervisedClassifier(used, method, random_state=0, verbose=True)
        predicted = model.fit(train.drop(columns=task.LABELS), train[task.LABELS]).predict(test)
        right = (predicted == test[task.LABELS]).all(axis=1).mean()
        lines.append(f"  {title:<38}{right:>10.1%}{rules.holds(predicted).mean():>15.1%}")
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
