"""From columns and arrays to numbers, and how far apart rows are."""
