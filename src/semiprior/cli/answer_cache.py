"""A cache of a command's output, valid while its file and the files that it names are unchanged."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from semiprior import __version__
from semiprior.files import cache_folder, write_whole


class Answer(NamedTuple):
    """A command's exit status and output."""

    text: str
    warnings: list[str]


class AnswerCache:
    """A cache of a command's output for one file. One that cannot be used only costs time."""

    def __init__(self, file: Path, *settings: object) -> None:
        self._file = file
        # Installing anew changes this file's time, though perhaps not the version.
        facts = (__version__, Path(__file__).stat().st_mtime_ns, file, file.resolve(), settings)
        self._name = f"{hashlib.sha256(repr(facts).encode()).hexdigest()}.json"
        self._digest = self._digests([file.name])

    def fetch(self) -> Answer | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            entry = json.loads((cache_folder() / self._name).read_bytes())
            if entry["files"] == self._digests(entry["files"]):
                return Answer(*entry["answer"])
        return None

    def store(self, answer: Answer, named: Iterable[str]) -> None:
        files = self._digests(named) | self._digest
        if all(files.values()):
            with suppress(OSError):
                cache_folder().mkdir(parents=True, exist_ok=True)
                with write_whole(cache_folder() / self._name) as stream:
                    stream.write(json.dumps({"files": files, "answer": answer}).encode())

    def _digests(self, names: Iterable[str]) -> dict[str, str]:
        """Empty for what cannot be read twice, such as a pipe."""
        paths = {name: self._file.parent / name for name in names}
        return {
            name: hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
            for name, path in paths.items()
        }
