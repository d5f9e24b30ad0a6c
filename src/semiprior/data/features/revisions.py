"""Models on the hub can change under their names, so each is pinned to a commit: `name@commit`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

Loaded = TypeVar("Loaded")

_PINNED = re.compile("(.+)@([0-9a-f]{40})")


def pinned(name: str, revision: str) -> str:
    return f"{name}@{revision}" if revision else name


def revision_of(name: str, download: Callable[[], object]) -> str:
    """The commit that this machine has, after a download if it has none. Empty for a folder."""
    if Path(name).is_dir() or _PINNED.fullmatch(name):
        return ""
    if not (found := _downloaded(name)):
        download()
    return found or _downloaded(name)


def loaded(name: str, load: Callable[..., Loaded], **options: Any) -> Loaded:
    """From this machine if it is there: asking a hub that is out of reach takes minutes."""
    match = None if Path(name).is_dir() else _PINNED.fullmatch(name)
    name, revision = match.groups() if match else (name, None)
    if revision and _downloaded(name, revision):
        try:
            return load(name, revision=revision, local_files_only=True, **options)
        except OSError:  # only some of its files are here
            pass
    return load(name, revision=revision, **options)


def _downloaded(name: str, revision: str | None = None) -> str:
    try:
        from huggingface_hub import try_to_load_from_cache
    except ImportError:  # loading the model says which extra is missing
        return ""
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        return ""
    # sentence-transformers also knows its own models by their last names.
    for repository in [name] + [f"sentence-transformers/{name}"] * ("/" not in name):
        for file in ("config.json", "modules.json"):
            if isinstance(path := try_to_load_from_cache(repository, file, revision=revision), str):
                return Path(path).parent.name
    return ""
