"""Options that several commands take, written once as a dataclass."""

import functools
import inspect
from collections.abc import Callable
from typing import Any


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each field of the command's first parameter, in that parameter's place."""
    first, *own = inspect.signature(command, eval_str=True).parameters.values()
    hints = inspect.get_annotations(first.annotation, eval_str=True)
    shared = inspect.signature(first.annotation).parameters.values()
    parameters = [*own, *(each.replace(annotation=hints[each.name]) for each in shared)]

    @functools.wraps(command)
    def expanded(**given: Any) -> None:
        command(first.annotation(**{name: given.pop(name) for name in hints}), **given)

    expanded.__annotations__ = {each.name: each.annotation for each in parameters}
    expanded.__dict__["__signature__"] = inspect.Signature(parameters)
    return expanded
