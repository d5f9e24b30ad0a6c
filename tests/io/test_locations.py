"""A table in several files, in a folder, or in a database."""

import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy

import semiprior as sp
from tests.animals import animals

FIT = "--rules a.rules --ignore id --method supervised --steps 5 --out"
WRITING = [
    "DELETE FROM t",
    "SELECT 1; DELETE FROM t",
    "SELECT 1; COMMIT; DROP TABLE t",
    "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
    "WITH one AS (SELECT 1) DELETE FROM t",
    "SELECT * INTO copied FROM t",
    "VACUUM INTO 'copied'",
]


def assert_read_like_one_file(run, *table):
    run(f"fit few.csv {FIT} whole")
    run(["fit", *table, *FIT.split(), "parts"])
    assert (
        sp.load("parts")
        .logits(rows := sp.read_table("test.csv"))
        .equal(sp.load("whole").logits(rows))
    )
    for arguments, out in [(["few.csv"], "1.csv"), (table, "2.csv")]:
        run(["predict", "m", *arguments, "--out", out])
    assert Path("1.csv").read_text() == Path("2.csv").read_text()


@pytest.mark.parametrize("table", [["parts"], ["parts/2.csv", "parts/10.tsv"]])
def test_several_files_are_one_table(run, folder, table):
    frame = pd.read_csv("few.csv", dtype=str, na_filter=False)
    Path("parts").mkdir()
    Path("parts/.hidden.csv").write_text("x")
    frame[:40].to_csv("parts/2.csv", index=False)
    frame[40:].iloc[:, ::-1].rename(columns=str.upper).to_csv("parts/10.tsv", sep="\t", index=False)
    shutil.move("parts", "rows")
    assert_read_like_one_file(run, *[each.replace("parts", "rows") for each in table])


def test_files_that_do_not_belong_together_are_named(run, folder):
    animals(5).drop(columns="size").assign(height=1).to_csv("other.csv", index=False)
    said = run("evaluate m few.csv other.csv", status=2).err
    assert (
        "other.csv: its columns differ from those of few.csv. It lacks `size` and also has `height`"
        in said
    )
    assert "given twice" in run("evaluate m few.csv ./few.csv", status=2).err
    assert "also an input" in run("predict m few.csv test.csv --out test.csv", status=2).err
    assert "part of the table" in run("predict m . --out p.csv", status=2).err


@pytest.fixture(scope="module")
def postgres():
    """Debian's pg_virtualenv runs a server for as long as its command, as any user."""
    if not shutil.which("pg_virtualenv"):
        assert not os.environ.get("CI"), "CI must have PostgreSQL"
        pytest.skip("pg_virtualenv is not on the PATH")
    say = 'echo "url://$PGUSER:$PGPASSWORD@127.0.0.1:$PGPORT/$PGDATABASE"; read -r _'
    how = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["pg_virtualenv", "-t", "sh", "-c", say], **how) as server:
        url = next(line for line in server.stdout if line.startswith("url://"))
        yield url.strip().replace("url", "postgresql+psycopg", 1)
        server.communicate("\n")


@pytest.fixture(params=["file", "sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request, run, folder):
    url = request.getfixturevalue("postgres") if request.param == "postgres" else "sqlite:///a.db"
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    animals(90, 15).rename_axis("place").to_sql("t", engine, if_exists="replace")
    return "a.db" if request.param == "file" else url


def test_a_query_gives_what_its_file_would(run, database):
    columns = ", ".join(pd.read_csv("few.csv").columns)
    query = f"SELECT {columns} FROM t WHERE wet NOT LIKE '%;:x%' ORDER BY place; -- all"
    assert_read_like_one_file(run, database, "--query", query)


def test_a_query_only_reads(database):
    for query in WRITING:
        with pytest.raises(sp.DataError):
            sp.read_table(database, query=query)
    assert sp.read_table(database, query="SELECT count(*) AS n FROM t").n.tolist() == [90]
    assert not Path("copied").exists()


@pytest.mark.slow
def test_a_password_reaches_no_file_and_no_message(run, folder, postgres):
    password = sqlalchemy.make_url(postgres).password
    query = "SELECT n AS x, n % 2 AS y FROM generate_series(1, 9) AS n"
    fit = [
        "--labels",
        "y",
        "--read-as",
        "x=number",
        "--steps",
        "1",
        "--out",
        "n",
        "--report",
        "r.html",
    ]
    said = [run(["fit", postgres, "--query", query, *fit]), run(["fit", postgres, *fit], status=2)]
    for url in (
        postgres.replace(password, f"{password}@x"),
        postgres.replace("+psycopg", "+nothing"),
    ):
        said.append(run(["fit", url, "--query", query, *fit], status=2))
    texts = [
        *(each.out + each.err for each in said),
        *(Path(x).read_text("latin-1") for x in ("n", "r.html")),
    ]
    assert not any(password in text for text in texts)


def test_mistakes_with_a_database_are_named(run, folder):
    sqlite3.connect("a.db").execute("CREATE TABLE t (x)").connection.close()
    for table, query, message in [
        ("a.db", "SELECT y FROM t", "a.db: no such column: y"),
        ("a.db", "SELECT x FROM t", "has no rows"),
        ("sqlite:///b.db", "SELECT 1", "no such file"),
        ("few.csv", "SELECT 1", "--query is for a SQLite file"),
    ]:
        assert message in run(["evaluate", "m", table, "--query", query], status=2).err
    assert not Path("b.db").exists()
