"""The `.sdd` and `.vtree` files of sentential decision diagrams (Darwiche, 2011)."""

from collections.abc import Iterator
from dataclasses import dataclass

from semiprior.logic.core import limits
from semiprior.logic.core.source import whole_line


@dataclass(frozen=True)
class Vtree:
    """A variable tree: binary, with a variable, counted from 1, at each leaf. Children first."""

    variables: dict[int, int]
    branches: dict[int, tuple[int, int]]
    root: int

    def spans(self) -> dict[int, tuple[int, int]]:
        """The first and the last leaf below each node, counted from the left."""
        spans: dict[int, tuple[int, int]] = {}
        waiting = [self.root]
        while waiting:
            node = waiting.pop()
            if node in self.variables:
                spans[node] = (len(spans), len(spans))
            else:
                waiting.extend(reversed(self.branches[node]))
        for node, (left, right) in self.branches.items():
            spans[node] = (spans[left][0], spans[right][1])
        return spans

    def text(self) -> str:
        lines = [f"vtree {len(self.variables) + len(self.branches)}"]
        lines += [f"L {node} {variable}" for node, variable in self.variables.items()]
        lines += [f"I {node} {left} {right}" for node, (left, right) in self.branches.items()]
        return "\n".join(lines) + "\n"


@dataclass(frozen=True, slots=True)
class SddLiteral:
    vtree: int
    signed: int


@dataclass(frozen=True, slots=True)
class SddDecision:
    """A decision node of (prime, sub) pairs. One prime holds, and the node does if its sub does."""

    vtree: int
    elements: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Sdd:
    """A sentential decision diagram. Children come first, and the root last."""

    vtree: Vtree
    nodes: dict[int, bool | SddLiteral | SddDecision]


def read_vtree(name: str, text: str) -> Vtree:
    variables: dict[int, int] = {}
    branches: dict[int, tuple[int, int]] = {}
    roots: set[int] = set()
    for number, line, record in _records(name, text, "vtree"):
        match record:
            case ("L", node, variable) if node not in variables and node not in branches:
                variables[node] = variable
            case ("I", node, left, right) if node not in variables and node not in branches:
                if left == right or not roots >= {left, right}:
                    raise whole_line(name, number, line).error("a child is undefined or shared.")
                branches[node] = (left, right)
                roots -= {left, right}
            case _:
                raise whole_line(name, number, line).error("this is no new node of a vtree.")
        roots.add(node)
    numbered = sorted(variables.values()) == list(range(1, len(variables) + 1))
    if len(roots) != 1 or not numbered or len(variables) > limits.COLUMNS:
        raise whole_line(name, 1, "").error(
            f"expected one tree over the variables 1 to N, with N at most {limits.COLUMNS:,}."
        )
    return Vtree(variables, branches, roots.pop())


def read_sdd(name: str, text: str, vtree: Vtree) -> Sdd:
    nodes: dict[int, bool | SddLiteral | SddDecision] = {}
    spans = vtree.spans()

    def lies_below(node: int, above: int) -> bool:
        part = nodes.get(node)
        if part is None or isinstance(part, bool):
            return part is not None
        return spans[above][0] <= spans[part.vtree][0] and spans[part.vtree][1] <= spans[above][1]

    for number, line, record in _records(name, text, "sdd"):
        part: bool | SddLiteral | SddDecision | None = None
        match record:
            case ("T" | "F", _):
                part = record[0] == "T"
            case ("L", _, at, signed) if vtree.variables.get(at) == abs(signed):
                part = SddLiteral(at, signed)
            case ("D", _, at, size, *children) if (
                at in vtree.branches and len(children) == 2 * size
            ):
                left, right = vtree.branches[at]
                elements = tuple(zip(children[::2], children[1::2], strict=True))
                if all(lies_below(p, left) and lies_below(s, right) for p, s in elements):
                    part = SddDecision(at, elements)
        if part is None or record[1] in nodes:
            raise whole_line(name, number, line).error(
                "this is no new node of an SDD over this vtree. Do the two files belong together?"
            )
        nodes[record[1]] = part
    return Sdd(vtree, nodes)


def _records(name: str, text: str, title: str) -> Iterator[tuple[int, str, tuple]]:
    """Each node's line, as its letter and its numbers."""
    promised, found = 0, 0
    for number, line in enumerate(text.splitlines(), start=1):
        words = line.split()
        if not words or words[0].startswith("c"):
            continue
        try:
            numbers = tuple(map(int, words[1:]))
        except ValueError:
            raise whole_line(name, number, line).error("expected whole numbers.") from None
        if words[0] == title and len(numbers) == 1:
            promised = numbers[0]
        else:
            found += 1
            yield number, line, (words[0], *numbers)
    if not found or found != promised:
        raise whole_line(name, 1, "").error(
            f"expected the line `{title} {found}`, as there are {found} nodes. Is the file whole?"
        )
