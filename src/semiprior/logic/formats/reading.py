"""Reading any of the formats into a theory."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from semiprior.errors import RulesError
from semiprior.logic.core import limits
from semiprior.logic.core.formulas import FALSE, TRUE, Formula, Formulas
from semiprior.logic.core.knowledge import Knowledge
from semiprior.logic.core.source import Format, Source, check_size, read_text, whole_line
from semiprior.logic.core.theory import Rule, Theory
from semiprior.logic.formats.dimacs import numbered_labels, read_dimacs
from semiprior.logic.formats.sdd_files import Sdd, SddLiteral, read_sdd, read_vtree
from semiprior.logic.language.grounding import ground

_BY_SUFFIX: dict[str, Format] = {".cnf": "cnf", ".dimacs": "cnf", ".sdd": "sdd"}


def source_of(path: Path) -> Source:
    file_format = _BY_SUFFIX.get(path.suffix.lower(), "rules")
    return Source(str(path), read_text(path, _most_characters(file_format)), file_format)


def read_theory(source: Source, base: Path | None) -> tuple[Source, Theory, Knowledge]:
    """Parse a source, and return it with the files that it names attached, read from `base`."""
    check_size(source.name, source.text, _most_characters(source.format))
    attachments = dict(source.attachments)

    def read(name: str) -> str:
        if name not in attachments:
            if base is None:
                raise RulesError(f"{name}: the file is not stored with the rules.")
            attachments[name] = read_text(base / name, limits.TABLE_CHARACTERS)
        return attachments[name]

    match source.format:
        case "rules":
            theory, knowledge = ground(source, read)
        case "cnf":
            knowledge = Knowledge(theory := read_dimacs(source.name, source.text))
        case "sdd":
            knowledge = Knowledge(theory := _sdd_theory(source.name, sdd_of(source, read)))
    return replace(source, attachments=attachments), theory, knowledge


def sdd_of(source: Source, read: Callable[[str], str]) -> Sdd:
    vtree_name = Path(source.name).with_suffix(".vtree").name
    return read_sdd(source.name, source.text, read_vtree(vtree_name, read(vtree_name)))


def _sdd_theory(name: str, diagram: Sdd) -> Theory:
    formulas = Formulas()
    meaning: dict[int, Formula] = {}
    for node, part in diagram.nodes.items():
        if isinstance(part, bool):
            meaning[node] = TRUE if part else FALSE
        elif isinstance(part, SddLiteral):
            meaning[node] = formulas.literal(part.signed)
        else:
            elements = ([meaning[prime], meaning[sub]] for prime, sub in part.elements)
            meaning[node] = formulas.any_of(map(formulas.all_of, elements))
    rule = Rule(meaning[next(reversed(meaning))], whole_line(name, 1, "(the whole circuit)"))
    return Theory(numbered_labels(len(diagram.vtree.variables)), formulas, [rule])


def _most_characters(file_format: Format) -> int:
    return limits.TABLE_CHARACTERS if file_format == "sdd" else limits.FILE_CHARACTERS
