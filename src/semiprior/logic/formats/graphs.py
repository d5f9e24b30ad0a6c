"""Rules text for a path through a graph that is given as pairs, a table or a networkx graph."""

from collections.abc import Iterable
from typing import Any

from semiprior.errors import RulesError, shortened
from semiprior.io.cells import text_of
from semiprior.logic.core.columns import Column
from semiprior.logic.formats.hierarchies import as_pair, is_mapping, is_missing, is_node, is_several
from semiprior.logic.language.paths import EdgeLabels
from semiprior.logic.language.syntax import spell_name, spell_value
from semiprior.logic.language.writing import declarations

_FORMS = "Give (from, to) pairs, a networkx graph, or a data frame with columns `from` and `to`."


def path_text(graph: Any, start: Any, end: Any, directed: bool | None) -> str:
    """The text of the rules. An end of None becomes an input."""
    if hasattr(graph, "is_directed"):
        if directed not in (None, graph.is_directed()):
            raise RulesError(f"`directed={directed}` contradicts the graph. Leave it out.")
        graph, directed = list(graph.edges()), graph.is_directed()
    nodes: dict[str, Any] = {}
    labels, edges = EdgeLabels(is_directed=bool(directed)), {}
    for label, *pair in _rows(graph):
        tail, head = (_name(node, nodes) for node in pair)
        edges[labels.add(label, tail, head)] = (_formatted(tail), _formatted(head))
    if not edges:
        raise RulesError(f"the graph has no edge. {_FORMS}")

    ends, inputs = [], []
    for name, node in [("start", start), ("end", end)]:
        if node is None:
            inputs.append(f"input {name} in {{{', '.join(map(_formatted, nodes))}}}\n")
        elif text_of(node) not in nodes:
            raise RulesError(f"the {name} of the path, {node!r}, is on no edge of the graph.")
        ends.append(f"`{name}`" if node is None else _formatted(text_of(node)))
    arrow = "->" if directed else "<->"
    listed = "".join(f"    {spell_name(e)}: {a} {arrow} {b},\n" for e, (a, b) in edges.items())
    columns = declarations([Column(label) for label in edges]) + "".join(inputs)
    return f"{columns}\npath({{\n{listed}}}, from {ends[0]} to {ends[1]})\n"


def _rows(graph: Any) -> Iterable[tuple[str | None, Any, Any]]:
    if hasattr(graph, "columns"):
        if not {"from", "to"} <= set(graph.columns):
            raise RulesError("a table of edges needs columns called `from` and `to`. Rename yours.")
        labels = map(_label, graph["label"]) if "label" in graph.columns else [None] * len(graph)
        return zip(labels, graph["from"], graph["to"], strict=True)
    if not is_several(graph) or is_mapping(graph):
        raise RulesError(f"`{shortened(repr(graph))}` is no graph. {_FORMS}")
    if isinstance(graph, set | frozenset):  # whose order, and so the logits', would be by chance
        graph = sorted(graph, key=str)
    return ((None, *as_pair(edge, f"(from, to) pair. {_FORMS}")) for edge in graph)


def _label(cell: Any) -> str:
    if is_missing(cell) or not text_of(cell):
        raise RulesError("an edge's `label` is empty. Fill it in, or drop that column.")
    return text_of(cell)


def _name(node: Any, nodes: dict[str, Any]) -> str:
    if not is_node(node) or not text_of(node):
        raise RulesError(f"`{shortened(repr(node))}` cannot be a node. {_FORMS}")
    if nodes.setdefault(name := text_of(node), node) != node:
        raise RulesError(
            f"the nodes {nodes[name]!r} and {node!r} would both be called `{name}`. Spell them "
            "alike if they are one node, or else rename one."
        )
    return name


def _formatted(name: str) -> str:
    is_number = name.isdecimal() and len(name) < 10 and name == str(int(name))
    return name if is_number else spell_value(name)
