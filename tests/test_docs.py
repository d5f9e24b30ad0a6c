"""The manual's examples run, and say what is true."""

import difflib
import re
import runpy
from pathlib import Path

import pytest
import torch

import semiprior as sp
from semiprior.cli.demo import demo_files

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def has_examples(page):
    return blocks(page, "python") or blocks(page, "sh")


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "rules")])
def test_rules_have_the_count_that_they_claim(text):
    assert sp.Rules.parse(text).count() == int(re.match(r"# (\d+) valid", text)[1])


def likeness(shown, printed):
    """In words. A fit's figures, and the learners that it chooses, differ between machines."""
    words = (re.sub(r"\d+", "0", text).split() for text in (shown, printed))
    return difflib.SequenceMatcher(None, *words, autojunk=False).ratio()


@pytest.mark.parametrize("page", [p for p in PAGES if has_examples(p)], ids=lambda p: p.name)
def test_examples_run_in_order_and_print_what_is_shown(page, run, capsys, words_alone):
    torch.manual_seed(0)
    names, printed = {}, ""
    if "cd semiprior-demo" in page.read_text():
        for name, text in demo_files().items():
            Path(name).write_text(text)
    for before, language, text in re.findall(r"(.*?)```(\w+)\n(.*?)```", page.read_text(), re.S):
        if language == "python":
            exec(text, names)
            printed = capsys.readouterr().out
        elif language == "sh":
            printed = "".join(
                run(line.removeprefix("semiprior ")).out for line in text.splitlines()
            )
        elif language == "text":
            assert likeness(text, printed) > 0.6, printed
        elif name := re.search(r"Save this as `(.*?)`", before):
            Path(name[1]).write_text(text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_one_command_draws_the_figures(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["figures.py", str(tmp_path)])
    runpy.run_path(str(ROOT / "examples" / "figures.py"), run_name="__main__")
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        f"figure-{n}.png" for n in (3, 4, 5)
    ]


def test_the_recipe_helps_in_a_loop_of_ones_own():
    example = runpy.run_path(str(ROOT / "examples" / "own_loop.py"), run_name="__main__")
    assert example["helped"] > example["alone"]
