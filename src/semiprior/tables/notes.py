"""What a frame remembers of the file that it was read from, in its `attrs`."""

from collections.abc import Mapping

import pandas as pd


class ByColumn(dict):
    """pandas copies `attrs` whenever a column is taken, which a wide table cannot afford."""

    def __deepcopy__(self, memo: dict) -> "ByColumn":
        return self


def separator_of(frame: pd.DataFrame) -> str | None:
    """Empty for a format that has numbers of its own, and None for a frame from no file."""
    return frame.attrs.get("separator")


def witnesses_of(frame: pd.DataFrame, name: str) -> list[str]:
    """Cells from all of the file, of which the frame may be a batch, that show how it is spelt."""
    return frame.attrs.get("witnesses", {}).get(name, [])


def had_decimal_commas(frame: pd.DataFrame, name: str) -> bool:
    """Whether `read_table` has turned the column's commas into points."""
    return name in frame.attrs.get("decimal_commas", {})


def renamed(frame: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    frame = frame.rename(columns=titles)
    for key, note in frame.attrs.items():
        if isinstance(note, ByColumn):
            frame.attrs[key] = ByColumn({titles.get(name, name): note[name] for name in note})
    return frame
