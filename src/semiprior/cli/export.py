"""`semiprior export`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from semiprior.cli import options
from semiprior.cli.using import UseOptions
from semiprior.errors import counted, needs_extra


def export(
    model: options.Model,
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="Where to write it.")],
) -> None:
    """Write a model as ONNX, with the encoding of features and the rules inside."""
    options.check_output(out, model)
    with needs_extra("onnx", "Exporting"):
        from semiprior.export.model import write_onnx

    from semiprior.persist.contents import contents_of

    print(write_onnx(UseOptions().of_rows(model), out))
    if rows := contents_of(model).training_rows:
        warnings.warn(
            f"{model} is of an earlier release and holds {counted(rows, 'training row')}, and so "
            f"does {out}. Fit the model again before you pass either on.",
            stacklevel=1,
        )
