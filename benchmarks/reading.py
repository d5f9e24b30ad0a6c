"""Reading wide tables, as gene expression gives them.

python benchmarks/reading.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tasks import print_table
from timing import race

import semiprior as sp
from semiprior.features.encoder import Encoder

ROWS, COLUMNS = 200, 20_000
ATTRIBUTES, SPARSE_ROWS = 30_000, 20_000


def wide(folder, columns):
    values = np.random.default_rng(0).lognormal(size=(ROWS, columns)).round(4)
    pd.DataFrame(values).add_prefix("gene").to_csv(folder / f"{columns}.csv", index=False)
    return folder / f"{columns}.csv"


def as_features(path):
    frame = sp.read_table(path, as_written=True)
    return Encoder.for_table(frame, "", has_own_network=False).encode(frame, None, None)


def refusal(folder):
    """The command's seconds and GiB, on a sparse file of 600,000,000 cells."""
    header = "".join(f"@attribute w{at} numeric\n" for at in range(ATTRIBUTES))
    row = "{" + ", ".join(f"{at} 1" for at in range(0, ATTRIBUTES, 600)) + "}\n"
    path = folder / "sparse.arff"
    path.write_text(f"@relation r\n{header}@attribute y {{a,b}}\n@data\n{row * SPARSE_ROWS}")
    command = [sys.executable, "-m", "semiprior", "fit", path, "--out", folder / "m"]
    start = time.perf_counter()
    child = subprocess.Popen(command, stderr=subprocess.PIPE)
    assert b"cells" in child.stderr.read()
    return time.perf_counter() - start, os.wait4(child.pid, 0)[2].ru_maxrss / 2**20


def main():
    with tempfile.TemporaryDirectory() as name:
        seconds, memory = refusal(Path(name))
        print(f"A sparse ARFF past the limit is refused in {seconds:.1f} s and {memory:.2f} GiB.\n")
        lines = []
        for columns in (COLUMNS // 10, COLUMNS):
            path = wide(Path(name), columns)
            readers = (pd.read_csv, sp.read_table, as_features)
            times = race(*(lambda read=read, path=path: read(path) for read in readers), rounds=3)
            lines.append([f"{columns:,}", *(f"{each:.2f}" for each in times)])
        print_table(["Columns", "pandas, s", "`read_table`, s", "As far as features, s"], lines)


if __name__ == "__main__":
    main()
