"""Writing rules text for things that users have in other forms."""

import csv
import graphlib
import io
import textwrap
from collections.abc import Iterable, Sequence

from semiprior.errors import RulesError
from semiprior.logic.core.columns import Column
from semiprior.logic.language.syntax import spell_name, spell_value


def declarations(columns: Sequence[Column]) -> str:
    """Lines that declare these labels, in this order."""
    lines: list[str] = []
    for before, column in zip([None, *columns], columns, strict=False):
        name = spell_name(column.name)
        if not column.is_yes_no:
            lines.append(f"label {name} in {{{', '.join(map(spell_value, column.values))}}}")
        elif before is not None and before.is_yes_no and len(lines[-1]) + len(name) < 98:
            lines[-1] += f", {name}"
        else:
            lines.append(f"label {name}")
    return "\n".join(lines) + "\n"


def table(columns: Sequence[Column], rows: Iterable[Sequence[int]]) -> str:
    """Assignments as the text of a table for `allow rows of`."""
    text = io.StringIO()
    text.write("sep=,\n")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(column.name for column in columns)
    for row in rows:
        writer.writerow(column.values[state] for column, state in zip(columns, row, strict=True))
    return text.getvalue()


def hierarchy(
    edges: Iterable[tuple[str | None, str]], *, allow_empty: bool, single_path: bool
) -> str:
    """Rules for a tree or an acyclic graph of yes/no labels, from (parent, child) pairs."""
    parents: dict[str, dict[str, None]] = {}
    children: dict[str, dict[str, None]] = {}
    for parent, child in edges:
        if parent is not None:
            parents.setdefault(str(parent), {})
            children.setdefault(str(parent), {})[str(child)] = None
        parents.setdefault(str(child), {}).update({} if parent is None else {str(parent): None})
    if not parents:
        raise RulesError("the hierarchy has no edge. Give (parent, child) pairs.")
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as error:
        cycle = textwrap.shorten(" > ".join(error.args[1]), 200)
        raise RulesError(f"the hierarchy has a cycle: {cycle}.") from None

    def listed(names: Iterable[str]) -> str:
        return ", ".join(map(spell_name, names))

    roots = [name for name, above in parents.items() if not above]
    lines = [
        f"{spell_name(child)} -> {spell_name(parent)}"
        for child, above in parents.items()
        for parent in above
    ]
    if not allow_empty:
        lines.append(f"any({listed(roots)})")
    if single_path:
        lines += [f"count({listed(names)}) <= 1" for names in [roots, *children.values()] if names]
        lines += [f"{spell_name(name)} -> any({listed(below)})" for name, below in children.items()]
    return declarations([Column(name) for name in parents]) + "\n" + "\n".join(lines) + "\n"
