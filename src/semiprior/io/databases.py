"""The rows of a query, which can only read."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from semiprior.errors import DataError, needs_extra, shortened
from semiprior.io.locations import Query
from semiprior.io.titles import refuse_duplicates

_ROWS_AT_ONCE = 50_000
_TEXTS_AND_COMMENTS = re.compile(r"'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?\*/", re.DOTALL)
_ONE_SELECT = re.compile(r"[\s(]*(select|with|values|table)\b[^;]*;?\s*", re.IGNORECASE)
_READ_ONLY = {
    "postgresql": "SET TRANSACTION READ ONLY",
    "mysql": "SET TRANSACTION READ ONLY",
    "mariadb": "SET TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
    "sqlite": "PRAGMA query_only = ON",
}


def query_frames(query: Query) -> Iterator[pd.DataFrame]:
    if not _ONE_SELECT.fullmatch(_TEXTS_AND_COMMENTS.sub(" ", query.sql)):
        raise DataError(f"{query}: --query takes one SELECT statement, and may only read.")
    if isinstance(query.database, Path):
        return _of_file(query, query.database)
    return _of_url(query, query.database)


def _of_file(query: Query, path: Path) -> Iterator[pd.DataFrame]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            cursor = database.execute(query.sql)
            yield from _frames(query, [each[0] for each in cursor.description or ()], cursor)
    except sqlite3.Error as error:
        raise DataError(f"{query}: {error}.") from error


def _of_url(query: Query, url: str) -> Iterator[pd.DataFrame]:
    with needs_extra("sql", "A database's URL"):
        import sqlalchemy

    secrets: list[Any] = re.findall(r"://[^:/@]*:(.*)@", url)
    try:
        parsed = sqlalchemy.make_url(url)
        secrets += [parsed.password, *(parsed.host or "").split("@")[:-1], *parsed.query.values()]
        if parsed.get_backend_name() == "sqlite" and not Path(parsed.database or "").is_file():
            raise DataError(f"{query}: there is no such file.")  # SQLite would create it
        engine = sqlalchemy.create_engine(parsed, poolclass=sqlalchemy.NullPool)
        # The transaction is never committed, whatever the database.
        with engine.connect() as database:
            if statement := _READ_ONLY.get(engine.dialect.name):
                database.exec_driver_sql(statement)
            how = {"stream_results": True, "no_parameters": True}
            result = database.exec_driver_sql(query.sql, execution_options=how)
            yield from _frames(query, [*result.keys()], result)
    except DataError:
        raise
    except ImportError as error:
        raise DataError(f"{query}: its driver is missing. Install `{error.name}`.") from None
    except (sqlalchemy.exc.SQLAlchemyError, ValueError) as error:
        said = " ".join(str(getattr(error, "orig", None) or error).split())
        for secret in sorted(map(str, filter(None, secrets)), key=len, reverse=True):
            said = said.replace(secret, "...")
        raise DataError(f"{query}: {shortened(said, 300).rstrip('.')}.") from None


def _frames(query: Query, titles: list[str], cursor: Any) -> Iterator[pd.DataFrame]:
    refuse_duplicates(titles, query)
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        # As objects, whole numbers beside an empty cell stay whole.
        yield pd.DataFrame([tuple(row) for row in rows], columns=titles, dtype=object)
