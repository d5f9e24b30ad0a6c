"""What a model file keeps to set new rows against. Its names are written out here."""

import base64
from typing import Any

import numpy as np

from semiprior.drift.clusters import Clusters
from semiprior.drift.commonest import FrequentValues, FrequentWords
from semiprior.drift.counts import Counts, Facts
from semiprior.drift.familiarity import Familiarity
from semiprior.drift.measures import Scales
from semiprior.drift.novelty import Norms, Novelty
from semiprior.drift.ranks import Ranks
from semiprior.drift.reliance import ImportantColumn, Reliance
from semiprior.drift.summary import Summary

_PARTS: dict[str, tuple[type, tuple[str, ...]]] = {
    "summary": (Summary, ("scales", "novelty", "facts", "counts", "shares", "labelled")),
    "scales": (Scales, ("values", "words", "topics", "mean", "scale")),
    "values": (FrequentValues, ("names",)),
    "words": (FrequentWords, ("names", "rarities", "segments")),
    "clusters": (Clusters, ("centres", "axes", "variances")),
    "novelty": (Novelty, ("norms", "ranks", "overall")),
    "norms": (Norms, ("tails", "gap_rarities", "code_rarities", "whole", "parts")),
    "familiarity": (Familiarity, ("places", "centres", "radius")),
    "reliance": (Reliance, ("columns", "ages_by")),
    "column": (ImportantColumn, ("name", "weight", "filled", "zero_is_empty")),
    "ranks": (Ranks, ("knots", "below")),
    "facts": (Facts, ("cuts", "sides")),
    "counts": (
        Counts,
        (
            *("rows", "present", "sums", "below", "above", "gaps"),
            *("codes", "words", "agreements", "unfamiliar"),
        ),
    ),
}
_NAMES = {kind: name for name, (kind, _) in _PARTS.items()}


def describe_summary(part: Any) -> Any:
    """A summary, any part of one, or None."""
    if isinstance(part, np.ndarray):
        stored = part.astype(_stored_type(part))
        text = base64.b64encode(stored.tobytes()).decode()
        return {"kind": "array", "type": stored.dtype.str, "shape": part.shape, "bytes": text}
    if isinstance(part, list | tuple):
        return [*map(describe_summary, part)]
    if name := _NAMES.get(type(part)):
        return {"kind": name} | {k: describe_summary(getattr(part, k)) for k in _PARTS[name][1]}
    return part


def restore_summary(described: Any) -> Any:
    if isinstance(described, list):
        return [*map(restore_summary, described)]
    if not isinstance(described, dict):
        return described
    if described["kind"] == "array":
        array = np.frombuffer(base64.b64decode(described["bytes"]), described["type"])
        return array.reshape(described["shape"]).astype(
            int if array.dtype.kind == "i" else array.dtype.type
        )
    kind, keys = _PARTS[described["kind"]]
    return kind(**{key: restore_summary(described[key]) for key in keys if key in described})


def _stored_type(array: np.ndarray) -> np.dtype | str:
    if array.dtype.kind == "f":
        return array.dtype.newbyteorder("<")
    return "<i2" if np.abs(array).max(initial=0) < 2**15 else "<i8"
