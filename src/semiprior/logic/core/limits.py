"""How large a rules file may be. Past a limit it is refused before the memory is spent."""

FILE_CHARACTERS = 4_000_000
TABLE_CHARACTERS = 32_000_000
NESTING = 100
RULES = 200_000
TERMS = 2_000_000
COLUMNS = 100_000
VALUES = 20_000
TOTAL_VALUES = 1_000_000
MAGNITUDE = 10**12
HEURISTICS = 5_000
EXPECTATIONS = 1_000
# Of the labels that one `soft:` or `expect` mentions.
COMBINATIONS = 20_000
