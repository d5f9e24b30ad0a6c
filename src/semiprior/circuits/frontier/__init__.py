"""The frontier compiler: it walks the columns in order, and merges equal states."""
