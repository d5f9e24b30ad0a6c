"""The classifier: a table with few labels in, valid predictions out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from torch import nn

from semiprior.data import labels
from semiprior.data.label_checks import as_marks
from semiprior.data.label_tables import as_tables
from semiprior.data.options import ReadOptions
from semiprior.data.read import TableReader
from semiprior.data.source import TableSource
from semiprior.decisions.costs import read_costs
from semiprior.decisions.goals import check_metric
from semiprior.decisions.scores import measured
from semiprior.errors import SemipriorError
from semiprior.estimators.base import TableEstimator
from semiprior.estimators.counting import shares_of
from semiprior.estimators.learn_rules import rules_of
from semiprior.estimators.predictor import Predictor, fitted
from semiprior.features.backbones import IMAGE_MODEL
from semiprior.features.text_models import AUTO
from semiprior.files import StrPath
from semiprior.learners.defaults import FitConfig
from semiprior.learners.methods import Choice
from semiprior.logic.core.source import Source
from semiprior.persist.checkpoint_file import CheckpointFile
from semiprior.priors.prior import Prior
from semiprior.rules import Rules
from semiprior.selection.comparison import MethodScore, compare_methods
from semiprior.tasks.classification import DESIGNS, Classification
from semiprior.teacher.asking import Teacher
from semiprior.training.loop import Augment
from semiprior.training.objective import Output
from semiprior.training.recipe import Recipe
from semiprior.training.run import Run


class SemiSupervisedClassifier(ClassifierMixin, Predictor, TableEstimator):
    """Learns from labelled, partly labelled and unlabelled rows; predicts only valid labels.

    Args:
        rules: `Rules` or the path of a rules file. With None, each column of `y` is a label with
            the values found in it.
        method: `auto`, `supervised`, the name of a prior, `recipe`, or a `Prior` or `Recipe`.
        metric: What the model is chosen, used and scored for: `accuracy`, `balanced`, `f1`, `auc`,
            `average-precision` or `log-loss`. By default it is the cost, or else the accuracy.
        costs: A table with the columns truth, predicted and cost, or its path; or a mapping from
            (truth, predicted) to the cost. Predictions then have the least expected cost.
        sampling: How the labelled rows were chosen: at `random`, `by-class`, or only `positives`.
        output: `posterior` or `independent`: what the network is trained to give. By default it
            is what the method needs. Predictions are valid either way.
        weight: The weight w_u that the unlabelled rows rise to, in place of the method's own.
        learn_rules: Without `rules`: learn them from the labels, and obey those.
        text, image: The columns that hold prose, and those that hold paths of pictures. Those
            of a folder of pictures, and columns of pictures themselves, need no naming.
        text_model, image_model: The pretrained models for them: a name on the hub, or a folder.
            `a+b` joins two. `auto` chooses by the texts' language, and with `none` a text is read
            by its words alone.
        words: Whether a text's words and pairs of words are features too, beside its vector.
        teacher: A language or entailment model, by its name on the hub or its folder, that
            answers for some rows. Predicting never needs it.
        teacher_url: A server that speaks OpenAI's chat protocol, to which those rows are then
            sent. Its key is read from `OPENAI_API_KEY`.
        teacher_rows: How many rows the teacher is asked about, at most. By default 400.
        key: The column that names a row, by which `labels_from` is joined. It is no feature.
        ignore: Columns of X that are no features. An id among them still keeps rows in one fold.
        read_as: For some columns, what they hold, in place of what their cells suggest: `category`,
            `number`, `decimal-point`, `decimal-comma`, `date`, `day-first`, `month-first`,
            `year-first` or `id`.
        unknown: A mark, or several, that means "no label" in `y`, such as "NA".
        network: Your own module, from a batch of X to `rules.width` logits. A copy is trained.
            An array X reaches it as it is, and a data frame after encoding.
        augment: Your own random change to a batch of X, in place of Gaussian noise.
        steps: Training steps for each network. By default they grow with the labelled rows.
        student: Whether one small network takes a costly ensemble's place, to predict faster. By
            default, if many held-out rows show that it is as good. If True, unless it is clearly
            worse.
        skip_invalid: Go on without the labels that break the rules, rather than refuse them.
        allow_drift: Answer rows that lack what the model leans on, and give guarantees for rows
            unlike the held-out ones, rather than refuse.
        random_state: The same seed gives the same model.
        verbose: Show progress on standard error.
        device: Where networks are trained, such as `cuda`.

    Attributes:
        verdict_: The `Verdict`: the score to expect, and whether the unlabelled rows helped.
        feedback_: The `Feedback` on rules of thumb, descriptions and shares, or None without any.
        rules_: The rules in use.
        columns_: How each column of X was read, in words.
        feature_importances_: A series: how far a label's probabilities move, from 0 to 1, when each
            column is shuffled. Its attributes `error` and `direction` are series too.
        ignored_columns_: The columns that are not learnt from: those of `ignore`, and the ids.
        classes_: The sorted values of the label, or a list of those for several labels.
        row_counts_: How many rows were labelled, partly labelled and unlabelled.
        used_rows_: The positions of the rows held for training: all, unless they are many.
        copied_rows_: How many rows were left out as copies of others.
        streamed_rows_: How many labelled rows were then learnt from on disk, or 0.
        skipped_rows_: The positions of the rows whose labels `skip_invalid` set aside.
    """

    row_counts_ = fitted("schema.row_summary.counts")
    used_rows_ = fitted("schema.row_summary.used_in_table")
    skipped_rows_ = fitted("schema.row_summary.skipped_in_table")
    copied_rows_ = fitted("schema.row_summary.copies")
    streamed_rows_ = fitted("schema.row_summary.streamed")

    def __init__(
        self,
        rules: Rules | StrPath | None = None,
        method: str | Prior | Recipe = "auto",
        *,
        metric: str | None = None,
        costs: Any = None,
        sampling: str = "random",
        output: Output | None = None,
        weight: float | None = None,
        learn_rules: bool = False,
        text: str | Sequence[str] | None = None,
        image: str | Sequence[str] | None = None,
        text_model: str = AUTO,
        image_model: str = IMAGE_MODEL,
        words: bool = True,
        teacher: StrPath | None = None,
        teacher_url: str | None = None,
        teacher_rows: int | None = None,
        key: str | None = None,
        ignore: str | Sequence[str] | None = None,
        read_as: Mapping[str, str] | None = None,
        unknown: Any = None,
        network: nn.Module | None = None,
        augment: Augment | None = None,
        steps: int | None = None,
        student: bool | None = None,
        skip_invalid: bool = False,
        allow_drift: bool = False,
        random_state: Any = None,
        verbose: bool = False,
        device: str = "cpu",
    ) -> None:
        self.rules = rules
        self.method = method
        self.metric = metric
        self.costs = costs
        self.sampling = sampling
        self.output = output
        self.weight = weight
        self.learn_rules = learn_rules
        self.text = text
        self.image = image
        self.text_model = text_model
        self.image_model = image_model
        self.words = words
        self.teacher = teacher
        self.teacher_url = teacher_url
        self.teacher_rows = teacher_rows
        self.key = key
        self.ignore = ignore
        self.read_as = read_as
        self.unknown = unknown
        self.network = network
        self.augment = augment
        self.steps = steps
        self.student = student
        self.skip_invalid = skip_invalid
        self.allow_drift = allow_drift
        self.random_state = random_state
        self.verbose = verbose
        self.device = device

    def fit(
        self,
        X: Any,
        y: Any = None,
        label_sample: Any = None,
        *,
        proportions: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        time: Any = None,
        suggested: Any = None,
        labels_from: Any = None,
        checkpoint: StrPath | None = None,
        resume: bool = False,
    ) -> Self:
        """Fit to X, whose columns include the rules' inputs. In `y`, NaN, None or −1 is unknown.

        A series is the label `y`, unless rules name it; give a data frame to keep its title.
        `y` may be left out if the rules give rules of thumb, or X has text and the values names.

        X may be the path of a table, or of a folder of pictures.
        Then `y`, `groups`, `sample_weight` and `time` name its
        columns, and a Parquet file or folder may be larger than memory.

        Args:
            label_sample: Shaped like `y`: labels that belong to no row of X.
            proportions: The true shares of the label's values, as a mapping or in the order of
                `classes_`. For several labels, a mapping from some of their names to those.
            groups: An entry for each row. Rows that share one are held out together.
            sample_weight: How much each labelled row counts. A row of weight 0 is left out.
            time: A date or a number for each row. Folds train on the past, and score the future.
            suggested: The rows that `suggest` chose, as bools or positions. They are not scored.
            labels_from: A table of more labels, or its path, or a list of those. With a column
                `annotator`, several people may have judged a row, and their votes are weighed.
            checkpoint: A file to keep the work in, every few seconds. It is left in place.
            resume: Go on from that file, if it exists.
        """
        file, run = CheckpointFile(checkpoint, resume), self._new_run()
        of_rows = groups, sample_weight, time, suggested
        source = TableSource(X, y, *of_rows, label_sample, proportions, as_tables(labels_from))
        return self._fit(self._task(source, self.method, run, file.reader), run, file)

    def compare(
        self,
        X: Any,
        y: Any,
        label_sample: Any = None,
        *,
        proportions: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        time: Any = None,
        suggested: Any = None,
        methods: Sequence[str] | None = None,
    ) -> list[MethodScore]:
        """Every method's score on the same folds, or that of the `methods` named. Fits no model."""
        run = self._new_run()
        source = TableSource(
            X, y, groups, sample_weight, time, suggested, label_sample, proportions
        )
        task = self._task(source, "auto", run, TableReader)
        with run.started():
            task = task.corrected(run)
            return compare_methods(task.whole, task.config, methods, task.goal.metric, run)

    def predict(
        self, X: Any, known: Any = None, *, max_error: float | None = None, labels_from: Any = None
    ) -> Any:
        """The valid labels that suit the metric or the costs, shaped and spelt like `y`.

        Labels filled in in `known`, which is shaped like `y`, are kept and inform the others. With
        `max_error`, rows are left missing so that at most that share of the others is wrong.
        Any annotators' votes, in their columns of X or in `labels_from`, are weighed.
        """
        predicted = self.predictions(X, known, labels_from=labels_from).sure_labels(
            max_error=max_error
        )
        return self.form_.like_y(predicted)

    def predict_sets(self, X: Any, known: Any = None, *, coverage: float = 0.95) -> Any:
        """Shaped like `y`: tuples of values, which hold the truth in that share of rows."""
        sets = self.predictions(X, known).sets(coverage)
        return sets if self.form_.listed else self.form_.like_y(sets)

    def predict_proba(self, X: Any, known: Any = None) -> Any:
        """Probabilities in the order of `classes_`; for several labels, a list of them."""
        by_label = self.predictions(X, known, decode=False).probabilities
        spellings = self.form_.spellings
        ordered = [by_label[name][:, np.argsort(values)] for name, values in spellings.items()]
        return ordered[0] if len(ordered) == 1 else ordered

    def shares(
        self,
        X: Any,
        y: Any = None,
        by: Any = None,
        *,
        labels_from: Any = None,
        suggested: Any = None,
    ) -> pd.DataFrame:
        """Each value's share of these rows with a 95% interval, by prediction-powered inference.

        It gives the columns label, value, by, share, low, high and basis. `low` and `high` are NaN
        where no random label backs them.

        Args:
            y: The labels that some of the rows have, shaped as for `fit`.
            by: A column of X, or an entry for each row. Of dates, `COL:week` or `COL:month`.
            labels_from, suggested: As for `fit`. Rows that were picked actively are only counted.
        """
        self._check_fitted()
        tables, is_random = as_tables(labels_from), DESIGNS[self.sampling].is_random
        return shares_of(self, X, y, by, tables, suggested, is_random=is_random)

    def explain(
        self, X: Any, known: Any = None, *, of: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """What each column of X adds to the log-odds of each row's prediction: its Shapley value.

        These are the `contributions` of `explanations`, which takes the same arguments.
        """
        return self.explanations(X, known, of=of).contributions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The metric on the labelled rows; of a loss, its negative. By default it is the share of
        them on which every known label is right.
        """
        truth = labels.label_frame(
            self.form_.unlisted(y), self.rules_, list(self.form_.spellings), as_marks(self.unknown)
        )
        return measured(self.predictions(X), truth, self.goal_.metric, sample_weight).value

    @property
    def classes_(self) -> Any:
        classes = [np.sort(values) for values in self.form_.spellings.values()]
        return classes[0] if len(classes) == 1 else classes

    def _task(
        self, source: TableSource, method: str | Prior | Recipe, run: Run, reader: type[TableReader]
    ) -> Classification:
        check_metric(self.metric)
        recipe = self.method if isinstance(self.method, Recipe) else None
        choice = Choice(method, self.output, self.weight)
        config = FitConfig(choice, self.network, self.augment, self.steps, recipe, self.student)
        how = self._options(run, method)
        source = self._opened(source, how, holds_all=reader.holds_all)
        if source.roles.labels:  # a file was read, and has told which columns are meant
            how = self._with_roles(replace(how, rules=source.rules), source.roles)
        else:
            how = self._with_roles(how, self._roles_in(source.X))
        data, schema = reader(source, how).read()
        costs = None if self.costs is None else read_costs(self.costs, schema.rules)
        return Classification(
            data, data, schema, source.X, [*how.ignored], config, self.metric, costs
        )

    def _options(self, run: Run, method: str | Prior | Recipe) -> ReadOptions:
        if self.sampling not in DESIGNS:
            raise SemipriorError(
                f"the sampling is one of {', '.join(DESIGNS)}, not {self.sampling!r}."
            )
        if self.learn_rules and self.rules is not None:
            raise SemipriorError("give rules or have them learnt, not both.")
        rules = self.rules if isinstance(self.rules, Rules | None) else Rules.load(self.rules)
        how = ReadOptions(
            rules=rules or (self.method.rules if isinstance(self.method, Prior) else None),
            rules_for=_learnt_rules if self.learn_rules else labels.rules_without_constraints,
            embedder=self._embedder,
            kinds={str(name): kind for name, kind in (self.read_as or {}).items()},
            unknown=as_marks(self.unknown),
            key=self.key,
            teacher=Teacher.of(self.teacher, self.teacher_url, self.teacher_rows, self._embedder),
            words=self.words,
            has_own_network=self.network is not None,
            skip_invalid=self.skip_invalid,
            design=DESIGNS[self.sampling],
            holds_out=method == "auto" or not DESIGNS[self.sampling].is_random,
            seed=run.seed,
            owner=type(self).__name__,
            sharing=run.processes,
        )
        return self._with_roles(how, self._roles)


def _learnt_rules(found: pd.DataFrame) -> Rules:
    return Rules(Source("<learnt>", rules_of(found).text))
