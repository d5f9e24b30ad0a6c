"""The hierarchical attribute of a Clus file, as a yes/no column for each class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from semiprior.errors import DataError, did_you_mean

_ROOT = "root"
_NOTHING = (_ROOT, "none")


@dataclass(frozen=True)
class Hierarchy:
    """Each class's parents. The root, which every row has, is no class."""

    parents: dict[str, list[str]]

    @classmethod
    def parse(cls, entries: list[str], place: str) -> "Hierarchy":
        """From a tree's paths (`01/02/03`), or a graph's edges (`root/a`, `a/b`)."""
        paths = [entry.split("/") for entry in entries if entry]
        if not paths:
            raise DataError(f"{place}: the hierarchy lists no class.")
        parents: dict[str, list[str]] = {}
        if all(len(path) == 2 for path in paths) and any(path[0] == _ROOT for path in paths):
            for parent, child in paths:
                above = parents.setdefault(child, [])
                if parent != _ROOT:
                    parents.setdefault(parent, [])
                    above.append(parent)
        else:
            for path in paths:
                for depth in range(len(path)):
                    parents["/".join(path[: depth + 1])] = ["/".join(path[:depth])] * bool(depth)
        return cls(parents)

    @cached_property
    def nodes(self) -> list[str]:
        return list(self.parents)

    @property
    def edges(self) -> list[tuple[str | None, str]]:
        roots = [(None, node) for node in self.nodes]  # these also fix the labels' order
        return [*roots, *((up, node) for node, above in self.parents.items() for up in above)]

    def table(self, cells: pd.Series, name: str) -> pd.DataFrame:
        """Each cell lists a row's most specific classes. Their ancestors hold too."""
        positions = {node: at for at, node in enumerate(self.nodes)}
        holds = np.zeros((len(cells), len(positions)), np.int8)
        for row, (line, cell) in enumerate(cells.fillna(_ROOT).items()):
            waiting = [part.strip() for part in cell.split("@")]
            while waiting:
                node = waiting.pop()
                if node in positions and not holds[row, positions[node]]:
                    holds[row, positions[node]] = 1
                    waiting += self.parents[node]
                elif node not in positions and node not in _NOTHING:
                    hint = did_you_mean(node, self.nodes)
                    raise DataError(f"{name}:{line}: the hierarchy has no class `{node}`.{hint}")
        unknown = cells.isna().to_numpy()[:, np.newaxis]
        values = np.where(unknown, np.float32("nan"), holds) if unknown.any() else holds
        return pd.DataFrame(values, cells.index, self.nodes)
