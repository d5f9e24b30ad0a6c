"""The `Rules` class: a parsed rules file and its compiled form."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from semiprior.circuits import choosing, diagnostics
from semiprior.circuits.budget import Budget
from semiprior.circuits.circuit import Circuit
from semiprior.circuits.compiled import Blocks, Compiled, Listing, completable
from semiprior.errors import DataError, RulesError, warn_user
from semiprior.files import StrPath
from semiprior.io.cells import Value
from semiprior.io.provenance import require_columns
from semiprior.logic.building.joining import joined
from semiprior.logic.building.statements import rules_text
from semiprior.logic.core import encoding
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.source import Source
from semiprior.logic.core.truth import MAYBE, NO, YES, Assignments, obeyed
from semiprior.logic.formats.graphs import path_text
from semiprior.logic.formats.hierarchies import hierarchy_text
from semiprior.logic.formats.reading import read_theory, source_of
from semiprior.logic.language import writing
from semiprior.logic.language.linear import linear_rules

# OR-Tools is slow to load, so the solver is imported where it is needed.
_SOLVER_SECONDS = 10.0
_ROWS_AT_ONCE = 8192


class Rules:
    """The columns that a rules file declares, and the combinations of them that are valid.

    Make one with `load`, `parse`, `build`, `from_labels`, `from_hierarchy` or `from_graph`. Each
    raises `RulesError` if the rules cannot be read or nothing satisfies them. Compiling waits until
    it is needed, and gives one `ApproximationWarning` if the rules are too hard to compile whole.
    With `budget=Budget(exact=True)` they are compiled at once, and that is a `RulesError` too.

    Rules whose labels are numbers serve `SemiSupervisedRegressor` alone.

    >>> rules = Rules.parse("label bird, flies\\nflies -> bird")
    >>> rules.width, rules.count()
    (2, 3)
    """

    def __init__(
        self, source: Source, *, base: Path | None = None, budget: Budget | None = None
    ) -> None:
        self.source, self.budget, self.linear = source, budget or Budget(), linear_rules(source)
        if self.linear:
            return
        self.source, self.theory, self.knowledge = read_theory(source, base)
        self._compiled = choosing.precompiled(self.source, self.theory, self.budget)
        self._has_warned = False
        if self._is_contradictory():
            raise self._contradiction()
        if self.derived:
            from semiprior.logic.solver.definability import check_derived

            check_derived(self.theory, self.source.name, _SOLVER_SECONDS)
        if self.knowledge.expectations:
            from semiprior.logic.solver.shares import check_shares

            check_shares(self.knowledge, _SOLVER_SECONDS)
        if self.budget.exact:
            self._compiled = self.compiled

    if not TYPE_CHECKING:  # or any name would pass the type checker

        def __getattr__(self, name: str) -> Any:
            if name in ("theory", "knowledge", "_compiled") and self.linear:
                raise RulesError(
                    f"{self.source.name}: its labels are numbers, and classes are needed here. "
                    "Give such rules to `semiprior fit`, or to SemiSupervisedRegressor."
                )
            return object.__getattribute__(self, name)

    @classmethod
    def load(cls, path: StrPath, *, budget: Budget | None = None) -> Rules:
        """Read `.rules`, DIMACS `.cnf`, `.sdd` with its `.vtree`, or an `.arff`'s hierarchy."""
        if Path(path).suffix.lower() == ".arff":
            from semiprior.io.reading import TableFile

            declared = TableFile(Path(path)).declared_labels()
            if declared is None or declared.edges is None:
                raise RulesError(f"{path}: the file declares no hierarchy, so it holds no rules.")
            return cls.from_hierarchy(declared.edges, budget=budget)
        return cls(source_of(Path(path)), base=Path(path).parent, budget=budget)

    @classmethod
    def parse(cls, text: str, base: StrPath = ".", *, budget: Budget | None = None) -> Rules:
        """Read rules from text. Tables that it names are looked for in the folder `base`."""
        return cls(Source("<rules>", text), base=Path(base), budget=budget)

    @classmethod
    def build(
        cls, columns: Any, *rules: Any, base: StrPath = ".", budget: Budget | None = None
    ) -> Rules:
        """Rules from Python objects. It writes their `text`, and reads that as `parse` does.

        Args:
            columns: Every `Label`, `Input` and `Derived`, in the order of an assignment.
            rules: Conditions that always hold, and `soft` ones. Both arguments may hold lists,
                arrays and generators, and strings of rules text.

        >>> from semiprior import Label, implies
        >>> kind, flies = Label("kind", ["bird", "fish"]), Label("flies")
        >>> Rules.build([kind, flies], implies(flies, kind == "bird")).count()
        3
        """
        return cls(Source("<built>", rules_text(columns, rules)), base=Path(base), budget=budget)

    @classmethod
    def from_labels(cls, labels: Any, *, budget: Budget | None = None) -> Rules:
        """Allow just the rows of a data frame (Eq. 11). An array's columns are `y0`, `y1`, …"""
        frame = labels if isinstance(labels, pd.DataFrame) else pd.DataFrame(labels).add_prefix("y")
        frame = frame.rename(columns=str)
        if frame.empty:
            raise RulesError("the list of valid labels is empty.")
        columns = encoding.columns_found(frame)
        rows = np.unique(encoding.encode(columns, frame), axis=0)
        if (rows == UNKNOWN).any():
            raise RulesError("a valid label cannot have an empty cell. Fill it in or drop the row.")
        text = writing.declarations(columns) + 'allow rows of "labels.csv"\n'
        table = {"labels.csv": writing.table(columns, rows.tolist())}
        return cls(Source("<labels>", text, attachments=table), budget=budget)

    @classmethod
    def from_hierarchy(
        cls,
        edges: Any,
        *,
        allow_empty: bool = False,
        single_path: bool = False,
        budget: Budget | None = None,
    ) -> Rules:
        """A yes/no label for each node of a tree or acyclic graph. A child implies its parents.

        Args:
            edges: From parent to child: pairs, a mapping to lists of children or to further
                mappings, a networkx `DiGraph`, or a data frame with `parent` and `child`. A parent
                of None makes the child a root. A node's label is its text, wherever it occurs.
            allow_empty: Whether a row may have no label at all. By default some root holds.
            single_path: Whether a row's labels are one path from a root down to a leaf.

        >>> Rules.from_hierarchy({"animal": {"bird": ["owl"], "fish": []}}).labels
        ['animal', 'bird', 'owl', 'fish']
        """
        text = hierarchy_text(edges, allow_empty=allow_empty, single_path=single_path)
        return cls(Source("<hierarchy>", text), budget=budget)

    @classmethod
    def from_graph(
        cls,
        graph: Any,
        start: Any = None,
        end: Any = None,
        *,
        directed: bool | None = None,
        budget: Budget | None = None,
    ) -> Rules:
        """A yes/no label for each edge. The chosen edges form one simple path.

        Args:
            graph: (from, to) pairs, a networkx graph, or a data frame with `from`, `to` and
                perhaps `label`. Without that, an edge's label is `edge[from,to]`.
            start: The node where the path starts. By default, an input `start` names it.
            end: Likewise.
            directed: Whether edges are one-way. By default they are only in a `DiGraph`.

        >>> Rules.from_graph([("a", "b"), ("b", "c"), ("a", "c")], "a", "c").count()
        2
        """
        return cls(Source("<graph>", path_text(graph, start, end, directed)), budget=budget)

    @property
    def text(self) -> str:
        """The rules as they were written."""
        return self.source.text

    @property
    def names(self) -> list[str]:
        """The columns of an assignment: all as they are declared, then tests of text.

        An input that only `soft:` and `expect` mention is not among them.
        """
        return [column.name for column in self.theory.declared]

    @property
    def labels(self) -> list[str]:
        """The columns that have logits."""
        return [column.name for column in self.theory.declared if column.is_label]

    @property
    def derived(self) -> list[str]:
        """The columns that follow from the labels and inputs."""
        return [column.name for column in self.theory.declared if column.is_derived]

    @property
    def outputs(self) -> list[str]:
        """The columns that are predicted: the labels and the derived ones, as declared."""
        return [column.name for column in self.theory.declared if not column.is_input]

    def needed_among(self, titles: Iterable[object]) -> list[str]:
        """The labels that a table with these titles needs: none if it has a derived column."""
        return self.labels if set(self.derived).isdisjoint(titles) else []

    @property
    def inputs(self) -> list[str]:
        """The table's columns that the rules need. An annotator's is optional, so left out."""
        knowledge = self.knowledge
        columns = [c for c in knowledge.theory.declared if c.name not in knowledge.annotators]
        return [c.name for c in columns if c.is_input and not c.test] + [*self.knowledge.texts]

    @property
    def has_inputs(self) -> bool:
        """Whether an assignment holds any, so that the posterior differs from row to row."""
        return any(column.is_input for column in self.theory.declared)

    @property
    def values(self) -> dict[str, tuple[Value, ...]]:
        """Each column's values, in the order that assignments count them."""
        return {column.name: column.values for column in self.theory.declared}

    @cached_property
    def width(self) -> int:
        """How many logits a model needs."""
        return sum(column.width for column in self.theory.declared)

    @property
    def slices(self) -> dict[str, slice]:
        """Each label's logits."""
        labels = [column for column in self.theory.declared if column.is_label]
        stops = accumulate(label.width for label in labels)
        return {
            label.name: slice(stop - label.width, stop)
            for label, stop in zip(labels, stops, strict=True)
        }

    @cached_property
    def fingerprint(self) -> bytes:
        """A digest of the logit layout: the labels, their values, and the order of both."""
        values = self.values
        layout = [(name, values[name]) for name in self.labels]
        return hashlib.sha256(json.dumps(layout).encode()).digest()

    @property
    def compiled(self) -> Compiled:
        """The list, circuit or blocks that represent the valid assignments, compiled on demand."""
        if self._compiled is None:
            compiled = choosing.compile_theory(self.theory, self.budget)
            if not choosing.upper_count(self.theory, compiled):
                raise self._contradiction()
            self._compiled = compiled
        if isinstance(self._compiled, Blocks) and not self._has_warned:
            warn_user(diagnostics.warning(self.theory, self._compiled))
            self._has_warned = True
        return self._compiled

    @property
    def evaluator(self) -> Literal["listed", "circuit", "blocks"]:
        """How sums over the valid labels are computed. Only `blocks` is approximate."""
        if isinstance(self.compiled, Listing):
            return "listed"
        return "circuit" if isinstance(self.compiled, Circuit) else "blocks"

    @property
    def edges(self) -> int:
        """The size of the compiled circuits, which sets the cost of a row; 0 for a list."""
        if isinstance(self.compiled, Blocks):
            return sum(circuit.edges for circuit in self.compiled.circuits)
        return self.compiled.edges if isinstance(self.compiled, Circuit) else 0

    def count(self) -> int:
        """The exact number of valid assignments, inputs included and none of them empty."""
        if isinstance(self.compiled, Blocks):
            raise RulesError(
                f"{self.source.name}:1:1: the rules are too hard to compile whole, so their valid "
                "labels cannot be counted. A larger `Budget` may do it."
            )
        return choosing.upper_count(self.theory, self.compiled)

    def listed(self, most: int) -> Assignments | None:
        """The valid assignments, each followed by the soft rules it breaks; None past `most`."""
        if isinstance(self.compiled, Blocks) or self.count() > most:
            return None
        if isinstance(self.compiled, Circuit):
            return self.compiled.assignments(self.theory.columns)
        return self.compiled.filled

    def encode(self, frame: pd.DataFrame) -> Assignments:
        """Each row as the positions of its values. Empty cells and absent labels are −1."""
        assignments = self.encode_leniently(frame)
        encoding.refuse_strange_values(self.theory.declared, frame, assignments)
        return assignments

    def encode_leniently(self, frame: pd.DataFrame) -> Assignments:
        """As `encode`, but a cell that is no value of its column becomes −2."""
        sources = dict.fromkeys(each.source for each in self.theory.declared if each.is_input)
        require_columns(frame, list(sources), "the rules take as input")
        return encoding.encode(self.theory.declared, frame)

    def decode(self, assignments: Any) -> pd.DataFrame:
        """Assignments, as an array or a tensor, back as a table. A −1 becomes a missing value."""
        array = np.asarray(assignments.cpu() if hasattr(assignments, "cpu") else assignments)
        columns = len(self.theory.declared)
        if array.shape[-1:] != (columns,) or array.dtype.kind not in "iub":
            raise DataError(
                f"expected integer assignments with {columns} columns, one for each declared "
                f"name, but got {array.dtype} of shape {array.shape}."
            )
        return encoding.decode(self.theory.declared, array.reshape(-1, columns).astype(np.int64))

    def holds(self, frame: pd.DataFrame) -> NDArray[np.bool_]:
        """Whether each row obeys the hard rules, or can once its empty labels are filled in."""
        require_columns(frame, self.needed_among(frame), "the rules declare as a label")
        return self.allows(self.encode(frame))

    def allows(
        self, assignments: Assignments, *, search_unlabelled: bool = True
    ) -> NDArray[np.bool_]:
        """As `holds`, for encoded rows.

        Under blocks, each incomplete row costs a search. Without `search_unlabelled`, a row with
        no label passes if each block allows it.
        """
        truth = obeyed(self.theory, assignments)
        is_label = [not column.is_input for column in self.theory.declared]
        has_label = (assignments[:, is_label] != UNKNOWN).any(axis=1)
        allowed = truth != NO
        # The rules are satisfiable, so a row with neither labels nor inputs is too.
        undecided = np.flatnonzero((truth == MAYBE) & (has_label | (not all(is_label))))
        for start in range(0, len(undecided), _ROWS_AT_ONCE):
            rows = undecided[start : start + _ROWS_AT_ONCE]
            allowed[rows] = completable(self.theory, self.compiled, assignments[rows])
        rows = undecided[allowed[undecided] & (has_label[undecided] | search_unlabelled)]
        if len(rows) and isinstance(self.compiled, Blocks):
            from semiprior.logic.solver.decoding import satisfiable

            distinct, copies = np.unique(assignments[rows], axis=0, return_inverse=True)
            possible = satisfiable(self.theory, distinct, self.budget.row_seconds)
            allowed[rows] = np.array(possible)[copies.ravel()]
        return allowed

    def __and__(self, other: Rules) -> Rules:
        """Both sets of rules, over these columns and then the other's new ones.

        Shared columns must be declared alike. A statement that both make counts once.
        """
        if not isinstance(other, Rules):
            return NotImplemented
        source = joined((self.source, self.knowledge), (other.source, other.knowledge))
        return Rules(source, budget=self.budget.covering(other.budget))

    def __repr__(self) -> str:
        if self.linear:
            return f"<Rules from {self.source.name}: {len(self.linear.labels)} numeric labels>"
        sizes = (
            f"{len(self.labels)} labels, {len(self.inputs)} inputs, {len(self.theory.rules)} rules"
        )
        return f"<Rules from {self.source.name}: {sizes}>"

    def __deepcopy__(self, memo: dict) -> Rules:
        # Rules never change, and scikit-learn copies an estimator's arguments for every fit.
        return self

    def _is_contradictory(self) -> bool:
        if self._compiled is not None:
            return not choosing.upper_count(self.theory, self._compiled)
        lasts = [len(column.values) - 1 for column in self.theory.declared]
        if YES in obeyed(self.theory, np.array([[0] * len(lasts), lasts])):
            return False
        from semiprior.logic.solver import diagnosis

        return diagnosis.is_unsatisfiable(self.theory, self.theory.hard, _SOLVER_SECONDS)

    def _contradiction(self) -> RulesError:
        from semiprior.logic.solver import diagnosis

        return diagnosis.contradiction(self.theory, _SOLVER_SECONDS)
