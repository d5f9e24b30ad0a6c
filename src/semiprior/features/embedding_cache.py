"""A SQLite cache of embeddings, under a digest of the model and of its input."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from semiprior.files import cache_folder

# Raise this whenever the same model and content give another vector.
_LAYOUT = 2
_KEYS_AT_ONCE = 500  # an old SQLite takes at most 999


def keys_for(model: str, contents: Iterable[bytes]) -> list[bytes]:
    # A model in a folder may be trained further under the same name.
    files = sorted(Path(model).rglob("*")) if Path(model).is_dir() else []
    identity = repr(
        (_LAYOUT, model, [(file.name, file.stat().st_mtime_ns) for file in files])
    ).encode()
    prefix = hashlib.sha256(identity).digest()
    return [hashlib.sha256(prefix + content).digest() for content in contents]


def fetch(keys: Iterable[bytes], dtype: str = "<f4") -> dict[bytes, np.ndarray]:
    """The cached vectors among these. A cache that cannot be used only costs time."""
    found, keys = {}, sorted(keys)
    with suppress(OSError, sqlite3.Error), closing(_connect()) as database:
        for some in (keys[at : at + _KEYS_AT_ONCE] for at in range(0, len(keys), _KEYS_AT_ONCE)):
            query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(some))})"
            for key, vector in database.execute(query, some):
                found[key] = np.frombuffer(vector, dtype)
    return found


def store(vectors: dict[bytes, np.ndarray], dtype: str = "<f4") -> None:
    rows = [(key, vector.astype(dtype).tobytes()) for key, vector in vectors.items()]
    with suppress(OSError, sqlite3.Error), closing(_connect()) as database, database:
        database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)


def _connect() -> sqlite3.Connection:
    cache_folder().mkdir(parents=True, exist_ok=True)
    path = cache_folder() / "embeddings.sqlite"
    # A vector gives much of its text away. SQLite's journal takes the database's permissions.
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    if path.stat().st_mode & 0o077 and os.access(path, os.W_OK):
        path.chmod(0o600)
    database = sqlite3.connect(path)
    database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
    return database
