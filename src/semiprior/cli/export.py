"""`semiprior export`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from semiprior.cli import options
from semiprior.cli.using import Moved, UseOptions
from semiprior.errors import counted, needs_extra


def export(
    model: options.Model,
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="Where to write it.")],
    with_encoder: Annotated[
        bool,
        typer.Option("--with-encoder", help="Take texts and pixels, in place of their vectors."),
    ] = False,
    coverage: Annotated[
        float | None,
        typer.Option(metavar="P", help="Add sets or intervals that hold this share of truths."),
    ] = None,
    text_model: Moved = None,
    image_model: Moved = None,
) -> None:
    """Write a model as ONNX, with the encoding of features and the rules inside."""
    options.check_output(out, model)
    with needs_extra("onnx", "Exporting"):
        from semiprior.export.model import write_onnx

    from semiprior.persist.contents import contents_of

    opened = UseOptions(text_model=text_model, image_model=image_model).of_rows(model)
    print(write_onnx(opened, out, with_encoder=with_encoder, coverage=coverage))
    if rows := contents_of(model).training_rows:
        warnings.warn(
            f"{model} is of an earlier release and holds {counted(rows, 'training row')}, and so "
            f"does {out}. Fit the model again before you pass either on.",
            stacklevel=1,
        )
