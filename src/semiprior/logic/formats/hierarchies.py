"""Rules text for a hierarchy that is given as pairs, a mapping, a table or a networkx graph."""

import graphlib
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from semiprior.errors import RulesError, shortened
from semiprior.io.cells import text_of
from semiprior.logic.core.columns import Column
from semiprior.logic.language.syntax import spell_name
from semiprior.logic.language.writing import declarations

_FORMS = (
    "Give (parent, child) pairs, a mapping from each parent to a list of its children, or a "
    "directed graph whose edges lead from parent to child."
)

Pairs = Iterator[tuple[Any, Any]]


def hierarchy_text(hierarchy: Any, *, allow_empty: bool, single_path: bool) -> str:
    """Rules for a tree or an acyclic graph of yes/no labels, where a child implies its parents."""
    parents: dict[str, dict[str, None]] = {}
    children: dict[str, dict[str, None]] = {}
    for parent, child in _named_edges(hierarchy):
        if parent is not None:
            parents.setdefault(parent, {})
            children.setdefault(parent, {})[child] = None
        parents.setdefault(child, {}).update({} if parent is None else {parent: None})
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


def _named_edges(hierarchy: Any) -> list[tuple[str | None, str]]:
    """(parent, child) names. A parent of None only declares the child, which fixes its place."""
    nodes: dict[str, Any] = {}

    def name_of(node: Any) -> str:
        if not is_node(node):
            raise RulesError(f"`{shortened(repr(node))}` cannot be a node. {_FORMS}")
        # A column of whole numbers with a gap holds floats, so 1.0 must be the node 1.
        name = node if isinstance(node, str) else text_of(node)
        if nodes.setdefault(name, node) != node:
            raise RulesError(
                f"the nodes {nodes[name]!r} and {node!r} would both be the label `{name}`. Spell "
                "them alike if they are one node, or else rename one."
            )
        return name

    return [
        (None if is_missing(parent) else name_of(parent), name_of(child))
        for parent, child in _pairs(hierarchy)
    ]


def _pairs(hierarchy: Any) -> Pairs:
    if is_mapping(hierarchy):
        return _of_mapping(hierarchy, None, ())
    if hasattr(hierarchy, "is_directed"):
        return _of_graph(hierarchy)
    if hasattr(hierarchy, "columns"):
        return _of_table(hierarchy)
    if not is_several(hierarchy):
        raise RulesError(f"`{shortened(repr(hierarchy))}` is no hierarchy. {_FORMS}")
    return (as_pair(edge, f"(parent, child) pair. {_FORMS}") for edge in hierarchy)


def _of_mapping(mapping: Mapping, above: Any, around: tuple[int, ...]) -> Pairs:
    if id(mapping) in around:
        raise RulesError(f"the hierarchy has a cycle: the mapping under `{above}` holds itself.")
    inside = (*around, id(mapping))
    for parent, children in mapping.items():
        if not is_missing(parent):
            yield above, parent
        if is_missing(children):
            continue
        if not is_several(children):
            raise RulesError(
                f"in {{{parent!r}: {children!r}}} it is unclear which is the parent. A mapping "
                f"leads from each parent to a list of its children: write {{{parent!r}: "
                f"[{children!r}]}}. If yours leads from child to parent, pass "
                "[(parent, child) for child, parent in mapping.items()]."
            )
        for child in _in_order(children):
            if isinstance(child, Mapping):
                yield from _of_mapping(child, parent, inside)
            else:
                yield parent, child


def _in_order(children: Iterable) -> Iterable:
    if isinstance(children, Mapping):
        return [children]
    # A set's order differs from one process to the next, and so would the logits'.
    return sorted(children, key=str) if isinstance(children, Set) else children


def _of_graph(graph: Any) -> Pairs:
    if not graph.is_directed():
        raise RulesError(f"an undirected graph does not say which node is the parent. {_FORMS}")
    yield from ((None, node) for node in graph.nodes)
    yield from graph.edges()


def _of_table(table: Any) -> Pairs:
    if not {"parent", "child"} <= set(table.columns):
        raise RulesError(
            "a table of edges needs columns called `parent` and `child`. Rename yours."
        )
    return zip(table["parent"], table["child"], strict=True)


def as_pair(edge: Any, expected: str) -> tuple[Any, Any]:
    is_ordered = is_several(edge) and not isinstance(edge, Set | Mapping)
    if not is_ordered or len(ends := tuple(edge)) != 2:
        raise RulesError(f"`{shortened(repr(edge))}` is no {expected}")
    return ends[0], ends[1]


def is_mapping(thing: Any) -> bool:
    """Not networkx's `graph.edges`: a set of pairs that also maps them to their data."""
    return isinstance(thing, Mapping) and not isinstance(thing, Set)


def is_node(thing: Any) -> bool:
    return not is_missing(thing) and (isinstance(thing, tuple) or not is_several(thing))


def is_several(thing: Any) -> bool:
    return isinstance(thing, Iterable) and not isinstance(thing, str | bytes)


def is_missing(node: Any) -> bool:
    """Whether it is None, or the NaN or NA of a table's empty cell."""
    return node is None or (not isinstance(node, Iterable) and str(node) in ("nan", "<NA>"))
