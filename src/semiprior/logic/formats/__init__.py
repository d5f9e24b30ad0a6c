"""Rules from other formats: DIMACS CNF, SDD files, hierarchies and graphs."""
