"""Reading and writing tables, and parsing their numbers and dates."""
