"""A hierarchy, in any of the forms that users have, as (parent, child) pairs of names."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from typing import Any

from semiprior.errors import RulesError, shortened
from semiprior.io.cells import text_of

_FORMS = (
    "Give (parent, child) pairs, a mapping from each parent to a list of its children, or a "
    "directed graph whose edges lead from parent to child."
)

Pairs = Iterator[tuple[Any, Any]]


def named_edges(hierarchy: Any) -> list[tuple[str | None, str]]:
    """A parent of None only declares the child, which fixes its place among the labels."""
    nodes: dict[str, Any] = {}

    def name_of(node: Any) -> str:
        if is_missing(node) or (is_several(node) and not isinstance(node, tuple)):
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
    if isinstance(hierarchy, Mapping) and not _is_edge_view(hierarchy):
        return _of_mapping(hierarchy, None, ())
    if hasattr(hierarchy, "is_directed"):
        return _of_graph(hierarchy)
    if hasattr(hierarchy, "columns"):
        return _of_table(hierarchy)
    if not is_several(hierarchy):
        raise RulesError(f"`{shortened(repr(hierarchy))}` is no hierarchy. {_FORMS}")
    return map(_as_pair, hierarchy)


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


def _as_pair(edge: Any) -> tuple[Any, Any]:
    is_ordered = is_several(edge) and not isinstance(edge, Set | Mapping)
    if not is_ordered or len(ends := tuple(edge)) != 2:
        raise RulesError(f"`{shortened(repr(edge))}` is no (parent, child) pair. {_FORMS}")
    return ends[0], ends[1]


def _is_edge_view(mapping: Collection) -> bool:
    """networkx's `graph.edges` is a set of pairs, and also a mapping from them to their data."""
    return isinstance(mapping, Set)


def is_several(thing: Any) -> bool:
    return isinstance(thing, Iterable) and not isinstance(thing, str | bytes)


def is_missing(node: Any) -> bool:
    """None, or NaN or NA from a table's empty cell."""
    return node is None or (not isinstance(node, Iterable) and str(node) in ("nan", "<NA>"))
