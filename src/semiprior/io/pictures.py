"""Columns of pictures: the files of a folder, or bytes as Hugging Face's `datasets` keeps them."""

import hashlib
import io
import re
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from semiprior.errors import DataError, counted, needs_extra, some_of
from semiprior.io.cells import text_of
from semiprior.io.picture_folders import FILE, LABEL, PictureFolders, is_picture_name
from semiprior.io.provenance import provenance_of, row_name, table_name, with_provenance
from semiprior.io.records import TEXT
from semiprior.io.titles import natural

_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0|....ftypavif",
    re.DOTALL,
)
_WHOLE_ENDS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # of a JPEG and of a PNG
_CELLS_SEEN = 5
_OBJECT = np.dtype(object)
STRUCT = pyarrow.struct([("bytes", pyarrow.large_binary()), ("path", pyarrow.large_string())])


@dataclass(frozen=True)
class Picture:
    """A cell that holds a picture's file. Its text has a digest, since paths may repeat."""

    content: bytes = field(repr=False)
    path: str | None = None

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:14]

    def __str__(self) -> str:
        return f"{self.path or 'picture'}#{self._digest}"


def picture_at(frame: pd.DataFrame, name: str, row: int) -> str | Picture:
    """A cell's bytes under the name of its row, or else the path of its file."""
    place = f"{table_name(frame)}, {row_name(frame, row)}"
    if isinstance(cell := frame[name].iloc[row], Picture):
        return Picture(cell.content, place)
    text, own = text_of(cell), provenance_of(frame)
    source = Path(own.source)
    folder = own.pictures or source.parent
    paths = [folder / str(cell), folder / text]
    if not own.pictures:
        paths += [Path(text), folder / text.replace("\\", "/"), source / text]
    for path in filter(Path.is_file, paths):
        return str(path)
    raise DataError(f"{place}: there is no file {folder / text}.")


def content_of(picture: str | Picture) -> bytes:
    return picture.content if isinstance(picture, Picture) else Path(picture).read_bytes()


def is_folder(frame: pd.DataFrame) -> bool:
    """Whether it was read from a folder of pictures, and still has their files."""
    return provenance_of(frame).pictures is not None and FILE in frame.columns


def picture_columns(frame: pd.DataFrame) -> list[str]:
    """The columns that hold pictures without the user saying so."""
    return [FILE] * is_folder(frame) + [*held_pictures(frame)]


def with_pictures(frame: pd.DataFrame) -> pd.DataFrame:
    """With a `Picture` for each cell of bytes, of bytes and path, or of a Pillow image."""
    found = {
        name: pd.Series([*map(_picture, frame[name].tolist())], frame.index, object)
        for name, first in held_pictures(frame).items()
        if not isinstance(first, Picture)
    }
    return frame.assign(**found) if found else frame


def as_struct(cell: object) -> dict[str, Any] | None:
    if isinstance(cell, Picture):
        return {"bytes": cell.content, "path": cell.path}
    return {"path": cell} if isinstance(cell, str) else None


def may_hold_pictures(kind: pyarrow.DataType) -> bool:
    if pyarrow.types.is_struct(kind):
        return {each.name for each in kind} == {"bytes", "path"}
    return kind in (pyarrow.binary(), pyarrow.large_binary(), pyarrow.binary_view())


def is_picture(cell: object) -> bool:
    """By its first bytes, since a binary column may as well hold hashes or sound."""
    if isinstance(cell, dict) and cell.keys() == {"bytes", "path"}:
        return is_picture(cell["bytes"]) or is_picture_name(Path(cell["path"] or ""))
    if isinstance(cell, bytes):
        return bool(_SIGNATURE.match(cell))
    return isinstance(cell, Picture) or type(cell).__module__.startswith("PIL.")


def held_pictures(frame: pd.DataFrame) -> dict[str, object]:
    """The columns whose cells are pictures themselves, each with one of those."""
    found: dict[str, object] = {}
    for name, kind in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True):
        is_arrow = isinstance(kind, pd.ArrowDtype)
        if may_hold_pictures(kind.pyarrow_dtype) if is_arrow else kind == _OBJECT:
            cells = frame[name].array
            cells = cells.dropna() if cells[:1].isna().any() else cells
            for cell in filter(is_picture, cells[:_CELLS_SEEN]):
                found[name] = cell
    return found


def _picture(cell: Any) -> object:
    if isinstance(cell, dict):
        return Picture(cell["bytes"], cell["path"]) if cell["bytes"] else cell["path"]
    if isinstance(cell, bytes):
        return Picture(cell) if cell else None
    if is_picture(cell) and not isinstance(cell, Picture):
        cell.save(stream := io.BytesIO(), "TIFF" if cell.mode in ("CMYK", "I", "F") else "PNG")
        return Picture(stream.getvalue())
    return None if pd.isna(cell) is True else cell


def folder_frame(table: PictureFolders) -> pd.DataFrame:
    """The columns `file` and `label`, in the order of the files' names."""
    files = sorted(table.files(), key=lambda path: ([*map(natural, path.parts)], path))
    others = [each for each in files if not is_picture_name(each)]

    def name_of(path: Path) -> str:
        return (path.relative_to(table.root) if table.root.parts else path).as_posix()

    are_whole = {each: _is_whole(each) for each in files if is_picture_name(each)}
    damaged = [each for each, is_whole in are_whole.items() if not is_whole]
    for paths, what in [(others, "as no pictures of a known format"), (damaged, "as unreadable")]:
        if names := some_of([text_of(name_of(each)) for each in paths], 5):
            problem = f"left out {counted(len(paths), 'file')} {what}"
            warnings.warn(f"{table}: {problem}: {names}.", stacklevel=1)
    labels = table.labels([each for each, is_whole in are_whole.items() if is_whole])
    frame = pd.DataFrame({FILE: [*map(name_of, labels)], LABEL: [*labels.values()]}, dtype=TEXT)
    return with_provenance(frame, pictures=table.root.absolute())


def _is_whole(path: Path) -> bool:
    """A file that ends as it should is not decoded, which for a large folder takes minutes."""
    with needs_extra("image", "A folder of pictures"):
        from PIL import Image
    try:
        str(path).encode()  # no table could hold a name that is not Unicode
        with path.open("rb") as stream, Image.open(stream) as image:
            stream.seek(-8, io.SEEK_END)
            if not stream.read().endswith(_WHOLE_ENDS):
                image.load()
    except Exception:  # Pillow's decoders raise almost anything on a damaged file
        return False
    return True
