"""Writing label declarations and tables of allowed rows as text."""

import csv
import io
from collections.abc import Iterable, Sequence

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
