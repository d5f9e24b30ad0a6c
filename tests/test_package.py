import doctest
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import semiprior as sp


@pytest.mark.parametrize(
    "program",
    [
        "import semiprior",
        "from semiprior.cli.app import main\ntry: main(['--help'])\nexcept SystemExit: pass",
        "import semiprior as sp; sp.Rules.parse('label x[1..30]\\nx[1] -> x[2]').count()",
    ],
)
def test_neither_torch_nor_numba_is_loaded_early(program):
    check = "\nimport sys; assert not {'torch', 'numba', 'pysdd'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", program + check], check=False).returncode == 0


@pytest.mark.parametrize("name", sp.__all__)
def test_each_public_name_is_documented_and_its_examples_run(name):
    public = getattr(sp, name)
    assert public.__doc__
    module = importlib.import_module(public.__module__)
    assert doctest.testmod(module, extraglobs={"Rules": sp.Rules}).failed == 0


@pytest.mark.slow
def test_predict_loads_nothing_that_only_a_fit_needs(tmp_path):
    stored = Path(__file__).parent / "stored"
    line = ["predict", stored / "orders-1.model", stored / "orders-1.csv", "--out", tmp_path / "p"]
    program = "from semiprior.cli.app import main\ntry: main()\nexcept SystemExit: pass\n"
    program += (
        "import sys; print({'sklearn', 'numba', 'ortools', 'torch._dynamo'} & {*sys.modules})"
    )
    done = subprocess.run([sys.executable, "-c", program, *line], capture_output=True, text=True)
    assert done.stdout == "set()\n" and "Wrote 12" in done.stderr
