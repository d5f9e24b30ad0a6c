import numpy as np
import pandas as pd


def stripes(rows, seed=0):
    """Forty stripes, which a hundred labels cannot show. A tenth of the labels are missing."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((rows, 2)), columns=["u", "v"])
    frame["u"] = np.floor(40 * frame.u)
    labels = pd.Series(np.where(frame.u % 2, "odd", "even"))
    return frame.assign(y=labels.mask(random.random(rows) < 0.1))


def write_folder(frame, folder, files=3):
    """As Spark leaves one."""
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    (folder / ".part-0.parquet").write_text("no table")
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), files), 9):
        frame.iloc[rows].to_parquet(folder / f"part-{number}.parquet", index=False)
    return folder
