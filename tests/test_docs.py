"""The manual's examples run and print what it shows, and its links lead somewhere.

A `text` block must equal the output of the block before it, but for the two marks that
docs/index.md explains: `...` for omitted text, and `~` before a figure that varies.
"""

import os
import re
import runpy
from pathlib import Path

import pytest
import torch
from markdown.extensions.toc import slugify

import semiprior as sp
from semiprior.cli.demo import demo_files

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

NUMBER = r"[+-]?\d+(?:\.\d+)?"
# The spaces before a figure belong to it, since they align figures of different widths.
MARK = re.compile(rf"(?P<lines>^\.\.\.\n)|(?P<words>\.\.\.)| *~(?P<figure>{NUMBER})", re.MULTILINE)
IN_POINTS = re.compile(rf"%|( ± ~?{NUMBER})? points")
POINTS_TOLERANCE, RELATIVE_TOLERANCE = 5, 0.2


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def agrees(shown, printed):
    pattern, figures, end = "", [], 0
    for mark in MARK.finditer(shown):
        pattern += re.escape(shown[end : mark.start()])
        end = mark.end()
        if mark["lines"]:
            pattern += r"(?:.*\n)+"
        elif mark["words"]:
            pattern += r".+"
        else:
            pattern += rf" *({NUMBER})"
            value, in_points = float(mark["figure"]), IN_POINTS.match(shown, end)
            tolerance = POINTS_TOLERANCE if in_points else RELATIVE_TOLERANCE * abs(value)
            figures.append(pytest.approx(value, abs=tolerance))
    match = re.fullmatch(pattern + re.escape(shown[end:]), printed)
    return match is not None and [float(figure) for figure in match.groups()] == figures


SHOWN = "Fitted to 700 rows.\n...\nScore:  ~98.0%, AUC ~0.90\nIt helped: ~+1.0 points\nChose: ...\n"
PRINTED = (
    "Fitted to 700 rows.\nWrote m.\nScore: 100.0%, AUC 0.93\nIt helped: -2.0 points\nChose: a\n"
)


def test_output_may_differ_where_the_page_says_so():
    assert agrees(SHOWN, PRINTED)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param("helped", "hurt", id="a word"),
        pytest.param("700", "701", id="a count"),
        pytest.param("100.0%", "92.9%", id="a percentage"),
        pytest.param("-2.0", "-4.1", id="points"),
        pytest.param("0.93", "0.71", id="another figure"),
        pytest.param("Chose: a\n", "Chose: a\nMore.\n", id="an added line"),
        pytest.param("Chose: a\n", "", id="a missing line"),
    ],
)
def test_any_other_difference_fails(before, after):
    assert not agrees(SHOWN, PRINTED.replace(before, after))


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "rules")])
def test_rules_have_the_count_that_they_claim(text):
    assert sp.Rules.parse(text).count() == int(re.match(r"# (\d+) valid", text)[1])


def require_text_model():
    """The page shows what the real model gives. With CI set, its absence is a failure."""
    try:
        sp.text_vectors(["a text"], sp.SemiSupervisedClassifier().text_model)
    except sp.SemipriorError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") or blocks(page, "sh")], ids=name_of
)
def test_examples_run_in_order_and_print_what_is_shown(page, run, capsys):
    source = page.read_text()
    if "downloads a text model" in source:
        require_text_model()
    if "cd semiprior-demo" in source:
        for name, text in demo_files().items():
            Path(name).write_text(text)
    torch.manual_seed(0)
    names, printed, differences = {}, "", []
    for before, language, text in re.findall(r"(.*?)```(\w+)\n(.*?)```", source, re.DOTALL):
        if language == "python":
            exec(text, names)
            printed = capsys.readouterr().out
        elif language == "sh":
            printed = "".join(
                run(line.removeprefix("semiprior ")).out for line in text.splitlines()
            )
        elif language == "text":
            if not agrees(text, printed):
                differences.append(f"The page shows:\n{text}\nThe example printed:\n{printed}")
        elif name := re.search(r"Save this as `(.*?)`", before):
            Path(name[1]).write_text(text)
    if differences:
        pytest.fail("\n".join(differences), pytrace=False)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.is_file()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
    return anchor in [slugify(heading, "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_and_anchors_lead_somewhere(page):
    links = re.findall(r"\]\((?!https:)([^)]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_api_reference_has_every_public_name():
    page = (ROOT / "docs" / "reference" / "api.md").read_text()
    assert sorted(re.findall(r"::: semiprior\.(\w+)", page)) == sorted(sp.__all__)


def test_one_command_draws_the_figures(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["figures.py", str(tmp_path)])
    runpy.run_path(str(ROOT / "examples" / "figures.py"), run_name="__main__")
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        f"figure-{n}.png" for n in (3, 4, 5)
    ]


@pytest.mark.slow
def test_the_recipe_helps_in_a_loop_of_ones_own():
    example = runpy.run_path(str(ROOT / "examples" / "own_loop.py"), run_name="__main__")
    assert example["helped"] > example["alone"]
