"""Mapping a function over a Parquet table's batches, on Ray Data.

Workers read their own pieces, as one process would. Ray runs a lost worker's piece again, and a
piece's results count only once they are whole, so no row is lost or repeated.
"""

import logging
import os
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import ray
import ray.data

from semiprior.errors import DataError, SemipriorError
from semiprior.io.parquet import RowGroup, pieces_of
from semiprior.io.provenance import with_provenance
from semiprior.io.survey import Survey

Maker = Callable[[], Callable[[pd.DataFrame], Any]]

# A lost worker costs at most one piece, and the last piece keeps the other workers waiting.
_MOST_ROWS, _FEWEST_ROWS, _PIECES_FOR_A_WORKER = 100_000, 100, 16


@dataclass(frozen=True)
class Cluster:
    workers: int

    def map(self, make: Maker, table: Path) -> Iterator[Any]:
        """Results in the table's order. A worker calls `make` once, and its result on a batch."""
        whole = pieces_of(table)
        if not (rows := sum(len(piece.rows) for piece in whole)):
            raise DataError(f"{table}: the table has no rows.")
        most = min(max(rows // (_PIECES_FOR_A_WORKER * self.workers), _FEWEST_ROWS), _MOST_ROWS)
        pieces = [part for piece in whole for part in piece.split(most)]
        items = [{"piece": pickle.dumps(piece)} for piece in pieces]
        start = ray.put((make, _witnesses(whole), Path.cwd()))  # held here, for a new worker
        results = ray.data.from_items(items, override_num_blocks=len(items)).map(
            _RayActor,
            fn_constructor_args=([start],),
            compute=ray.data.ActorPoolStrategy(
                size=min(self.workers, len(pieces)), max_tasks_in_flight_per_actor=2
            ),
            num_cpus=1,
        )
        try:
            for row in results.iter_rows():
                answers, said, error = pickle.loads(row["result"])
                for warning in said:
                    warnings.warn(warning, stacklevel=1)
                if error:
                    raise error
                yield from answers
        except ray.exceptions.RayActorError as error:
            reason = str(error).strip().splitlines()[-1]
            raise SemipriorError(f"a worker could not go on: {reason}") from error


@contextmanager
def joined(address: str | None, workers: int | None) -> Iterator[Cluster]:
    """Join the cluster at this address, or else start a local one that ends with the work."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Or Ray reports as an error that its own workers can be started again.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    own: dict[str, Any] = {} if address else {"include_dashboard": False, "num_cpus": workers}
    try:
        ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **own)
    except (ConnectionError, ValueError) as error:
        raise SemipriorError(f"the Ray cluster at {address} cannot be joined: {error}") from error
    try:
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order, context.enable_progress_bars = True, False
        cores = int(ray.cluster_resources().get("CPU", 0))
        yield Cluster(workers or max(cores, 1))
    finally:
        ray.shutdown()


def _witnesses(pieces: list[RowGroup]) -> dict:
    """How the whole table spells its numbers and dates, which no piece could tell alone."""
    survey, first = Survey(), next(pieces[0].batches())
    texts = [name for name, cells in first.items() if not pd.api.types.is_numeric_dtype(cells)]
    for frame in (frame for piece in pieces for frame in piece.batches(texts)) if texts else ():
        survey.see(frame)
    return survey.witnesses


class _RayActor:
    def __init__(self, start: list) -> None:
        make, witnesses, folder = ray.get(start[0])
        if folder.is_dir():  # the paths of the table and of its pictures may be relative
            os.chdir(folder)
        self._work, self._witnesses = make(), witnesses

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        """Work on one piece. Errors and warnings go back as values, for the driver to raise."""
        answers, error = [], None
        with warnings.catch_warnings(record=True) as said:
            try:
                for frame in pickle.loads(row["piece"]).batches():
                    answers.append(self._work(with_provenance(frame, witnesses=self._witnesses)))
            except (SemipriorError, FileNotFoundError) as raised:
                error = raised
        return {"result": pickle.dumps((answers, [each.message for each in said], error))}
