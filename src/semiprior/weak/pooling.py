"""The names by which `learners/informed.py` reaches the prototypes."""

from types import SimpleNamespace

from semiprior.weak.prototypes import TEMPERATURE, initial_prototypes

POOLING = SimpleNamespace(
    naming=SimpleNamespace(starts=initial_prototypes, temperature=TEMPERATURE)
)
