"""From a table and an estimator to the parts of the labelling loop."""

from pathlib import Path

import numpy as np

from semiprior.data.options import ReadOptions
from semiprior.data.source import TableSource
from semiprior.errors import DataError
from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.io.provenance import row_name, table_name
from semiprior.labelling.answers import AnswerFile
from semiprior.labelling.choices import Choices
from semiprior.labelling.pool import Pool
from semiprior.labelling.queue import Queue
from semiprior.labelling.trainer import Trainer


def labelling_loop(
    estimator: SemiSupervisedClassifier, source: TableSource, labels_to: Path
) -> tuple[Queue, Trainer]:
    """`source` is from `open_table`, and lacks the answers that `labels_to` may already hold."""
    rules, key = source.rules, estimator.key
    votes = [*source.annotators, *(rules.knowledge.annotators if rules else ())]
    pool = Pool.of(source.X.drop(columns=votes), key, estimator.random_state)
    for row in np.flatnonzero(pool.keys == "")[:1]:
        place = f"{table_name(source.X)}, {row_name(source.X, row)}"
        raise DataError(f"{place}: its `{key}` is empty. Fill it in, or leave out --key.")
    how = ReadOptions(rules, kinds=estimator.read_as or {}, skip_invalid=estimator.skip_invalid)
    choices = Choices.of(source, how)
    # A hash changes with the row, so without a key the row's cells are kept beside it.
    others = [] if key else [*pool.features.columns]
    file = AnswerFile(labels_to, pool.key_title, choices.titles, others)
    trainer = Trainer(estimator, source, pool)
    trainer.labelled(file.table())  # which refuses unknown keys, and conflicts
    return Queue(pool, choices, file), trainer
