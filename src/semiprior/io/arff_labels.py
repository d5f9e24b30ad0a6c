"""Which attributes of an ARFF file are its labels."""

import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from xml.etree import ElementTree

from semiprior.errors import DataError
from semiprior.io.arff import Header

_MEKA_COUNT = re.compile(r"(?<!\S)-C\s+(-?[0-9]{1,9})")
_PART = re.compile(r"[-_.](train|test|valid)\w*$", re.IGNORECASE)


@dataclass(frozen=True)
class DeclaredLabels:
    """Label columns, and the (parent, child) edges between them if they form a hierarchy."""

    names: list[str]
    edges: list[tuple[str | None, str]] | None = None


def declared_labels(header: Header, path: Path) -> DeclaredLabels | None:
    """Find the labels by Clus's hierarchy, MEKA's -C, Mulan's XML, or the last attributes."""
    attributes = header.attributes
    hierarchies = [each.hierarchy for each in attributes if each.hierarchy]
    if hierarchies:
        edges = [edge for each in hierarchies for edge in each.edges]
        return DeclaredLabels([node for each in hierarchies for node in each.nodes], edges)
    if (match := _MEKA_COUNT.search(header.relation.replace(":", " "))) and (
        count := int(match[1])
    ):
        chosen = attributes[:count] if count > 0 else attributes[count:]
        return DeclaredLabels([each.name for each in chosen])
    for stem in (path.stem, _PART.sub("", path.stem)):
        if (beside := path.with_name(f"{stem}.xml")).is_file():
            return _from_mulan(beside)
    flags = list(takewhile(lambda each: set(each.values) == {"0", "1"}, reversed(attributes)))
    if len(flags) == len(attributes) or not attributes[-1].values:
        return None
    return DeclaredLabels([each.name for each in reversed(flags or attributes[-1:])])


def _from_mulan(path: Path) -> DeclaredLabels:
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise DataError(f"{path}: this is not a readable list of labels: {error}.") from error
    labels = root.findall(".//{*}label[@name]")
    if not labels:
        raise DataError(f"{path}: the file lists no label. Name them with --labels.")
    names = [label.attrib["name"] for label in labels]
    nested = [
        (parent.attrib["name"], child.attrib["name"])
        for parent in labels
        for child in parent.findall("{*}label[@name]")
    ]
    return DeclaredLabels(names, [*((None, name) for name in names), *nested] if nested else None)
