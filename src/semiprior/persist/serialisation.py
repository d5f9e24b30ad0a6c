"""Dataclasses to and from JSON, by cattrs. A field's name is its key, and so part of the format."""

import base64
from typing import Any, get_origin

import numpy as np
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override
from cattrs.preconf.json import make_converter

from semiprior.models.votes import VoteModel

# The fields that a file has under another key.
_KEYS: dict[type, dict[str, str]] = {VoteModel: {"scale": "say"}}

_CONVERTER = make_converter(detailed_validation=False)


def dumped(thing: object) -> Any:
    return _CONVERTER.unstructure(thing)


def parsed(stored: Any, kind: Any) -> Any:
    """A key that the file lacks leaves its field at the default."""
    return _CONVERTER.structure(stored, kind)


def _dump_array(array: np.ndarray) -> dict[str, Any]:
    if array.dtype.kind == "f":
        stored = array.astype(array.dtype.newbyteorder("<"))
    else:
        stored = array.astype("<i2" if np.abs(array).max(initial=0) < 2**15 else "<i8")
    text = base64.b64encode(stored.tobytes()).decode()
    return {"type": stored.dtype.str, "shape": array.shape, "bytes": text}


def _parse_array(stored: dict[str, Any], _: type) -> np.ndarray:
    array = np.frombuffer(base64.b64decode(stored["bytes"]), stored["type"]).reshape(
        stored["shape"]
    )
    return array.astype(int if array.dtype.kind == "i" else array.dtype.type)


def _is_array(kind: Any) -> bool:
    return np.ndarray in (kind, get_origin(kind))


_CONVERTER.register_unstructure_hook_func(_is_array, _dump_array)
_CONVERTER.register_structure_hook_func(_is_array, _parse_array)
for _kind, _keys in _KEYS.items():
    _renames: dict[str, Any] = {name: override(rename=key) for name, key in _keys.items()}
    _CONVERTER.register_unstructure_hook(
        _kind, make_dict_unstructure_fn(_kind, _CONVERTER, **_renames)
    )
    _CONVERTER.register_structure_hook(_kind, make_dict_structure_fn(_kind, _CONVERTER, **_renames))
