"""Where a table is kept: in files, in a folder of Parquet or of pictures, or in a database."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from semiprior.errors import DataError
from semiprior.files import StrPath
from semiprior.io.formats import COMPRESSIONS, JSON_LINES, PARQUET, WORKBOOKS
from semiprior.io.picture_folders import PictureFolders, files_under, is_picture_name

_URL = re.compile(r"([\w+]+://)(?:.*@)?([^?;]*)", re.DOTALL)
_SQLITE = b"SQLite format 3\0"
SUGGESTED = "semiprior-suggested.json"
_IN_A_FOLDER = (".csv", ".tsv", ".json", *JSON_LINES, *WORKBOOKS)


@dataclass(frozen=True)
class Files:
    """Files with the same columns, which are one table. `name` is for messages."""

    paths: tuple[Path, ...]
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Query:
    """A query of a SQLite file, or of the database at a URL, which may hold a password."""

    database: Path | str = field(repr=False)
    sql: str

    @property
    def paths(self) -> tuple[Path, ...]:
        return (self.database,) if isinstance(self.database, Path) else ()

    def __str__(self) -> str:
        return _without_secrets(str(self.database))


Location = Path | Files | PictureFolders | Query


def location_of(given: Sequence[StrPath], query: str | None = None) -> Location:
    urls = [each for each in given if isinstance(each, str) and _URL.match(each)]
    paths = [Path(each) for each in given if each not in urls]
    databases: list[Path | str] = [*urls, *filter(_is_sqlite, paths)]
    if databases and query and len(given) == 1:
        return Query(databases[0], query)
    if databases:
        problem = "give --query, such as 'SELECT * FROM orders'" if not query else "give it alone"
        raise DataError(f"{_without_secrets(str(databases[0]))}: to read a database, {problem}.")
    if query:
        raise DataError(f"{paths[0]}: --query is for a SQLite file or a database's URL.")
    name = str(paths[0]) + f" and {len(paths) - 1:,} more" * (len(paths) > 1)
    if all(map(_holds_pictures, paths)):
        return PictureFolders(tuple(paths), name)
    files = [each for path in paths for each in _files_in(path)]
    if len({each.resolve() for each in files}) < len(files):
        raise DataError("a file is given twice, and its rows would count twice. Give it once.")
    return paths[0] if files == paths[:1] else Files(tuple(files), name)


def paths_of(table: Location) -> tuple[Path, ...]:
    return (table,) if isinstance(table, Path) else table.paths


def _holds_pictures(path: Path) -> bool:
    """A picture, or a folder with more of them than tables, and no Parquet."""
    if not path.is_dir():
        return is_picture_name(path) and path.is_file()
    files = [*files_under(path)]
    tables = sum(each.parent == path and is_table_name(each) for each in files)
    has_parquet = any(each.suffix.lower() in PARQUET for each in files)
    return not has_parquet and sum(map(is_picture_name, files)) > tables


def _files_in(path: Path) -> list[Path]:
    """A folder's tables in the order of their names. One that has Parquet is read as a whole."""
    if not path.is_dir() or any(each.suffix.lower() in PARQUET for each in path.rglob("*")):
        return [path]
    from semiprior.io.titles import natural  # it loads pandas, which --help must not wait for

    found = [each for each in path.iterdir() if each.is_file() and is_table_name(each)]
    return sorted(found, key=lambda each: natural(each.name)) or [path]


def is_table_name(path: Path) -> bool:
    """Whether a folder's file is read. Spreadsheets and Spark leave hidden ones of their own."""
    suffix = (Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()
    return suffix in _IN_A_FOLDER and not path.name.startswith((".", "_", "~$", SUGGESTED))


def _is_sqlite(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(len(_SQLITE)) == _SQLITE


def _without_secrets(database: str) -> str:
    return "".join(match.groups()) if (match := _URL.match(database)) else database
