"""The `semiprior` command. Commands import what they need when they run, so help is quick."""

import gc
import sys
import warnings
from typing import Annotated, Any

import typer

from semiprior import __version__
from semiprior.cli import (
    compare,
    demo,
    drift,
    evaluate,
    explain,
    export,
    fit,
    inspect,
    label,
    predict,
    rules_check,
    rules_complete,
    rules_learn,
    rules_propose,
    shares,
    suggest,
)
from semiprior.errors import SemipriorError

USER_ERROR = 2

_STYLE: dict[str, Any] = {"no_args_is_help": True, "rich_markup_mode": None}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, **_STYLE)
app.command()(fit.fit)
app.command()(predict.predict)
app.command()(evaluate.evaluate)
app.command()(shares.shares)
app.command()(drift.drift)
app.command()(compare.compare)
app.command()(suggest.suggest)
app.command()(label.label)
app.command()(explain.explain)
app.command()(inspect.inspect)
app.command()(export.export)
app.command()(demo.demo)

rules = typer.Typer(help="Work with rules files.", **_STYLE)
rules.command()(rules_check.check)
rules.command()(rules_learn.learn)
rules.command()(rules_propose.propose)
rules.command()(rules_complete.complete)
app.add_typer(rules, name="rules")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"semiprior {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn from a table with few labels or none. Predictions always obey your rules."""


def run() -> None:
    """The program. It seldom collects garbage, since its libraries make many lasting objects."""
    gc.set_threshold(200_000)
    main()


def main(arguments: list[str] | None = None) -> None:
    said: set[str] = set()

    def say(message: Warning | str, *_: Any, **__: Any) -> None:
        if (topic := getattr(message, "topic", str(message))) not in said:
            said.add(topic)
            print(f"warning: {message}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = say
        try:
            app(arguments, prog_name="semiprior")
        except SemipriorError as error:
            print(error, file=sys.stderr)
            sys.exit(USER_ERROR)
        except OSError as error:
            print(
                f"{error.filename}: {error.strerror}." if error.filename else error, file=sys.stderr
            )
            sys.exit(USER_ERROR)
