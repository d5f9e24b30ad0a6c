"""Limits so low that a few thousand rows count as a table that outgrows the machine."""

import pytest

from tests.large.small_limits import shrink


@pytest.fixture
def small_limits(monkeypatch):
    shrink(monkeypatch.setattr)
