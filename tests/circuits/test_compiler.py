import math
import os
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest
import torch

import semiprior as sp
from semiprior.circuits import choosing

SUDOKU = """label cell[0..{last}, 0..{last}] in 1..{size}
for r in 0..{last}: distinct(cell[r, c] for c in 0..{last})
for c in 0..{last}: distinct(cell[r, c] for r in 0..{last})
for i in 0..{edge}, j in 0..{edge}: distinct(
    cell[{box}*i + r, {box}*j + c] for r in 0..{edge}, c in 0..{edge})
"""
TEN_OF_FORTY = "label x[1..40]\ncount(x[i] for i in 1..40) = 10"


def sudoku(box):
    return SUDOKU.format(box=box, edge=box - 1, size=box * box, last=box * box - 1)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMIPRIOR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "count"),
    [
        (sudoku(2), 288),
        ("label x[1..10] in 1..10\ndistinct(x[i] for i in 1..10)", math.factorial(10)),
        ("label x[1..100]\ncount(x[i] for i in 1..100) = 30", math.comb(100, 30)),
        ("label x[1..1000]\ncount(x[i] for i in 1..1000) = 1", 1000),
        ("label x[1..3000]\nfor i in 1..2999: x[i] -> x[i + 1]", 3001),
        ("label x[1..200]", 2**200),
        (
            "label q[1..8] in 1..8\nfor s in -1..1: distinct(q[i] + s*i for i in 1..8)",
            92,
        ),
    ],
    ids=["sudoku", "orderings", "30 of 100", "1 of 1000", "chain", "free", "queens"],
)
def test_published_counts(text, count):
    assert sp.Rules.parse(text).count() == count


def test_a_table_inside_a_circuit(tmp_path):
    rng = random.Random(0)
    rows = {tuple(rng.randrange(2, 7) for _ in range(6)) for _ in range(300)}
    (tmp_path / "t.csv").write_text(
        "a,b,c,d,e,f\n" + "\n".join(",".join(map(str, r)) for r in rows)
    )
    rules = sp.Rules.parse('allow rows of "t.csv"\nlabel x[1..20]\nx[1] -> a < f', base=tmp_path)
    assert rules.evaluator == "circuit"
    assert rules.count() == 2**19 * sum(1 + (row[0] < row[5]) for row in rows)


def test_a_small_circuit_lists_its_assignments():
    rules = sp.Rules.parse(sudoku(2))
    listed = rules.listed(300)
    assert len(set(map(tuple, listed))) == 288 and rules.holds(rules.decode(listed)).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "budget", [sp.Budget(size=600), sp.Budget(seconds=0.001), sp.Budget(megabytes=1)], ids=str
)
def test_past_the_budget_predictions_are_still_the_best_valid_ones(budget):
    exact, rules = sp.Rules.parse(sudoku(2)), sp.Rules.parse(sudoku(2), budget=budget)
    logits = torch.randn(4, 64, generator=torch.Generator().manual_seed(0), requires_grad=True)
    posterior = sp.RulePrior(rules).posterior(logits)
    assert (rules.evaluator, posterior.exact) == ("blocks", False)
    assert torch.equal(posterior.mode, sp.RulePrior(exact).posterior(logits).mode)
    assert torch.autograd.grad(posterior.log_prob(posterior.mode).sum(), logits)[0].isfinite().all()
    assert posterior.log_prob(torch.zeros(4, 16).long()).isneginf().all()
    assert not psutil.Process().children()
    with pytest.raises(sp.RulesError, match="cannot be counted"):
        rules.count()


def test_out_of_time_the_solver_still_gives_valid_labels_and_says_so():
    rules = sp.Rules.parse(sudoku(3), budget=sp.Budget(seconds=0.001, row_seconds=0.3))
    logits = torch.randn(2, 729, generator=torch.Generator().manual_seed(0))
    with pytest.warns(RuntimeWarning, match="reached its limit"):
        grids = sp.RulePrior(rules).posterior(logits).mode.reshape(2, 9, 9)
    boxes = grids.reshape(2, 3, 3, 3, 3).transpose(2, 3).reshape(2, 9, 9)
    for lines in (grids, grids.mT, boxes):
        assert (lines.sort().values == torch.arange(9)).all()


def test_a_cached_circuit_is_not_compiled_again(cache, monkeypatch):
    count = sp.Rules.parse(TEN_OF_FORTY).count()
    monkeypatch.setattr(choosing, "compile_theory", None)
    assert sp.Rules.parse("# reworded\n" + TEN_OF_FORTY).count() == count


@pytest.mark.slow
@pytest.mark.parametrize("harm", ["cut", "flipped", "empty", "stale"])
def test_a_damaged_or_stale_entry_is_rebuilt(cache, harm):
    sp.Rules.parse(TEN_OF_FORTY.replace("= 10", "= 9")).count()
    (other,) = cache.iterdir()
    sp.Rules.parse(TEN_OF_FORTY).count()
    (entry,) = set(cache.iterdir()) - {other}
    whole = entry.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    harmed = {"cut": whole[:middle], "flipped": flipped, "empty": b"", "stale": other.read_bytes()}
    entry.write_bytes(harmed[harm])
    assert sp.Rules.parse(TEN_OF_FORTY).count() == math.comb(40, 10)
    assert entry.read_bytes() != harmed[harm]


def test_a_cache_that_cannot_be_written_does_no_harm(cache):
    cache.write_text("a file is in the way")
    assert sp.Rules.parse(TEN_OF_FORTY).count() == math.comb(40, 10)


def start(program, **options):
    command = [sys.executable, "-c", f"import semiprior as sp\n{program}"]
    return psutil.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def test_two_processes_share_the_cache(cache):
    processes = [start(f"print(sp.Rules.parse({TEN_OF_FORTY!r}).count())") for _ in range(2)]
    assert [int(process.communicate()[0]) for process in processes] == [math.comb(40, 10)] * 2
    assert len(list(cache.iterdir())) == 1


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's signals")
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_child_outlives_an_interrupted_compile(cache, ending):
    process = start(
        "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"sp.Rules.parse({sudoku(3)!r}, budget=sp.Budget(600, 8000, 10**9)).count()"
    )
    while not (children := process.children()) or children[0].cpu_times().user < 0.5:
        assert process.poll() is None
        time.sleep(0.05)
    os.kill(process.pid, ending)
    process.communicate(timeout=30)
    _, alive = psutil.wait_procs(children, timeout=3)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    assert not cache.exists()
