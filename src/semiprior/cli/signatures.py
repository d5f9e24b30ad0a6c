"""Options that several commands take, written once as a dataclass."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each field of the command's parameters that are dataclasses, in their place."""
    every = inspect.signature(command, eval_str=True).parameters.values()
    kinds = {each.name: each.annotation for each in every}
    groups = {name: kinds[name] for name in kinds if is_dataclass(kinds[name])}
    hints = {name: inspect.get_annotations(kind, eval_str=True) for name, kind in groups.items()}
    parameters = [each for each in every if each.name not in groups]
    for name, kind in groups.items():
        fields = inspect.signature(kind).parameters.values()
        parameters += [each.replace(annotation=hints[name][each.name]) for each in fields]

    @functools.wraps(command)
    def expanded(**given: Any) -> None:
        for name, kind in groups.items():
            given[name] = kind(**{field: given.pop(field) for field in hints[name]})
        command(**given)

    expanded.__annotations__ = {each.name: each.annotation for each in parameters}
    expanded.__dict__["__signature__"] = inspect.Signature(parameters)
    return expanded
