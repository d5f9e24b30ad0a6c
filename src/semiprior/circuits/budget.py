"""Limits on the time and memory that compiling and solving may take."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Budget:
    """Limits on the work spent on a set of rules.

    Attributes:
        seconds: Time to compile the rules whole. Blocks, if needed, get as much again.
        megabytes: Memory for the compiler's process.
        size: Elements that the compiler may build in one attempt at a group of rules. This
            limit normally comes first, and unlike the others it is the same on every machine.
        row_seconds: Time for the solver to improve one row's prediction.
        exact: Whether rules that do not compile whole are an error, rather than approximated.
    """

    seconds: float = 20.0
    megabytes: int = 2048
    size: int = 2_000_000
    row_seconds: float = 2.0
    exact: bool = False

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if name != "exact" and not 0 < limit < float("inf"):
                raise ValueError(f"the budget's `{name}` must be a positive number, not {limit}.")

    def covering(self, other: "Budget") -> "Budget":
        """The larger of each limit; exact if either is."""
        return Budget(*map(max, astuple(self), astuple(other)))
