"""What a column's title says of its cells."""

import re

_QUANTITIES = """
    age amount area balance cost count days depth distance dose duration fee height hours income
    length minutes months price profit quantity rate revenue salary sales score seconds size speed
    spend temperature tenure time total value volume weight width year years
"""


def words_of(title: str) -> list[str]:
    """In small letters: `customerID` and `Customer_Id2` both start with `customer` and `id`."""
    parted = re.sub("(?<=[a-z])(?=[A-Z])", " ", title)
    return re.findall(r"[^\W\d_]+|#", parted.casefold())


def names_a_quantity(title: str) -> bool:
    return not set(_QUANTITIES.split()).isdisjoint(words_of(title))


def names_a_date(title: str) -> bool:
    words = words_of(title)
    is_named = not {"date", "datum", "fecha", "day", "timestamp"}.isdisjoint(words)
    return (is_named or words[-1:] in (["at"], ["on"])) and not names_a_quantity(title)
