"""Atomic writes, and the cache's folder."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import platformdirs

StrPath = str | os.PathLike[str]

_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def write_whole(path: StrPath, *, private: bool = False) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` only once the block has ended well.

    It keeps the permissions of the file that it replaces. A `private` one is its owner's alone.
    """
    if (opened := _as_stream(Path(path))) is not None:
        with opened:
            yield opened
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    mode = 0o600 if private or target.exists() else 0o666
    try:
        with _removed_on_signal(draft):
            # Set at creation: whoever opens a file before a chmod can go on reading it.
            with open(draft, "xb", opener=partial(os.open, mode=mode)) as stream:
                if not private:
                    _copy_access(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
    except OSError as error:
        if error.filename is not None and os.fspath(error.filename) != os.fspath(draft):
            raise  # about a file that the block reads
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """Whether it is a device or a pipe, which renaming would replace rather than write to."""
    return path.is_char_device() or path.is_fifo() or _descriptor(path) is not None


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    for _ in range(40):  # as many links as Linux follows
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _as_stream(path: Path) -> BinaryIO | None:
    if (descriptor := _descriptor(path)) is not None:
        return os.fdopen(os.dup(descriptor), "wb")  # opening it by name would empty a file
    return path.open("wb") if is_stream(path) else None


def _copy_access(old: Path, new: Path) -> None:
    with suppress(OSError, AttributeError):  # only root may give a file away; Windows cannot
        os.chown(new, -1, old.stat().st_gid)
        os.chown(new, old.stat().st_uid, -1)
    with suppress(OSError):
        shutil.copymode(old, new)


@contextmanager
def _removed_on_signal(draft: Path) -> Iterator[None]:
    """Delete the draft if a signal ends the process."""

    def end(number: int, _: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, before[number])
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in _ENDINGS if is_main}
    before = {
        number: handler
        for number, handler in handlers.items()
        if handler == signal.SIG_DFL or getattr(handler, "__code__", None) is end.__code__
    }
    for number in before:
        signal.signal(number, end)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def cache_folder() -> Path:
    try:
        return Path(os.environ.get("SEMIPRIOR_CACHE") or platformdirs.user_cache_dir("semiprior"))
    except RuntimeError as error:  # a user with no home, as in some containers
        raise FileNotFoundError(f"there is no folder for the cache: {error}") from error
