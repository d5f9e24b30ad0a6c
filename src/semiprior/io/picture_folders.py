"""A folder of pictures as a table: a subfolder's name is the label, and loose files have none."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from semiprior.errors import DataError, some_of

FILE, LABEL = "file", "label"
_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".webp", ".avif"),
    *(".tif", ".tiff", ".jp2", ".ppm", ".pgm", ".pbm"),
}
# What Windows, macOS's archives and network drives leave, besides names that start with a dot.
_LITTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir"}
_UNLABELLED = {"unlabelled", "unlabeled", "unsorted"}
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev", "eval"}
_WRAPPERS = {*_SPLITS, "labelled", "labeled", "images", "pictures", "photos", "data"}


@dataclass(frozen=True)
class PictureFolders:
    """Folders of pictures, or single pictures, which are one table. `name` is for messages."""

    paths: tuple[Path, ...]
    name: str

    def __str__(self) -> str:
        return self.name

    @property
    def root(self) -> Path:
        """What the column `file` is relative to."""
        is_one_folder = len(self.paths) == 1 and self.paths[0].is_dir()
        return self.paths[0] if is_one_folder else Path()

    def files(self) -> list[Path]:
        return [*dict.fromkeys(file for path in self.paths for file in files_under(path))]

    def labels(self, pictures: Sequence[Path]) -> dict[Path, str | None]:
        found: dict[Path, str | None] = dict.fromkeys(pictures)
        for folder in filter(Path.is_dir, self.paths):
            found |= _labels(folder, [each for each in pictures if each.is_relative_to(folder)])
        return found


def is_picture_name(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def files_under(path: Path, above: Iterable[Path] = ()) -> Iterator[Path]:
    """A folder's files at any depth, through links, without hidden ones. Or else the file."""
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:
        for name in os.listdir(path):
            if not name.startswith(".") and name.casefold() not in _LITTER:
                yield from files_under(path / name, [*above, real])


def _labels(folder: Path, pictures: Sequence[Path]) -> dict[Path, str]:
    """Deeper folders count for the topmost, as in torchvision's `ImageFolder`."""
    within: dict[str, list[Path]] = {}
    for picture in pictures:
        top, *rest = picture.relative_to(folder).parts
        if rest and top.casefold() not in _UNLABELLED:
            within.setdefault(top, []).append(picture)
    if len(within) == 1:
        ((name, own),) = within.items()
        if name.casefold() in _WRAPPERS or name == folder.resolve().name:
            return _labels(folder / name, own)
    _refuse_splits(folder, within)
    return {picture: name for name, own in within.items() for picture in own}


def _refuse_splits(folder: Path, within: dict[str, list[Path]]) -> None:
    """`train` may be a class beside `bus`, but not beside `test`, nor with classes of its own."""
    splits = sorted(name for name in within if _SPLITS & {*name.casefold().split("_")})
    exact = [name for name in splits if name.casefold() in _SPLITS]
    has_classes = [name for name in splits if len({each.parent for each in within[name]}) > 1]
    if len(exact) > 1 or len(has_classes) > 1 or {*exact} & {*has_classes}:
        first = next((name for name in splits if "train" in name.casefold()), splits[0])
        raise DataError(
            f"{folder}: its folders {some_of([f'`{name}`' for name in splits])} are splits, and "
            f"not classes. Give those that you mean, such as {folder / first}."
        )
