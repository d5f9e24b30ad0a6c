"""Counting what an attempt builds, so that it ends at the same point on every machine."""

from semiprior.logic.core.unfolding import TooLargeError

# numpy handles about this many entries in the time of one element.
_CELLS = 64


class Work:
    def __init__(self, most: int) -> None:
        self.spent, self._most = 0, most

    def spend(self, elements: int, *, cells: int = 0, steps_left: int = 0) -> None:
        cost = elements + cells // _CELLS
        self.spent += cost
        self.foresee(cost, steps_left)

    def foresee(self, cost: int, steps_left: int) -> None:
        """Give up early unless a quarter of the steps left could cost this much each."""
        if self.spent + cost * (steps_left // 4) > self._most:
            raise TooLargeError
