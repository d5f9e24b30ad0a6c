"""The options that `fit` and `compare` share, and the estimator and the rows that they describe."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from semiprior.circuits.budget import Budget
from semiprior.cli import options
from semiprior.cli.regression import refuse_for_numbers
from semiprior.cli.tagging import refuse_for_tags
from semiprior.errors import SemipriorError, some_of
from semiprior.io.formats import is_conll
from semiprior.io.locations import Location, location_of
from semiprior.io.picture_folders import LABEL

if TYPE_CHECKING:
    from semiprior.data.source import TableSource
    from semiprior.estimators.classifier import SemiSupervisedClassifier
    from semiprior.estimators.tagger import SemiSupervisedTagger
    from semiprior.rules import Rules

# A tagger or a regressor refuses any other option, so that a new one is not ignored in silence.
_FOR_TAGS = {
    *("tags", "text", "ignore", "unknown", "group", "row_weights", "skip_invalid", "text_model"),
    *("seed", "device", "encoding", "sheet", "labels_from"),
}
_FOR_NUMBERS = _FOR_TAGS | {
    *("rules", "labels", "key", "read_as", "image", "image_model", "time", "label_sample"),
    *("weight", "steps"),
}


def _columns(text: str) -> Any:
    return typer.Option(metavar="COL", help=text)


def _name(text: str) -> Any:
    return typer.Option(metavar="NAME", help=text)


@dataclass(frozen=True)
class FitOptions:
    """The options of `fit` and `compare`."""

    rules: Annotated[Path | None, typer.Option(metavar="FILE", help="The rules file.")] = None
    labels: options.Labels = None
    ignore: Annotated[list[str] | None, _columns("No feature; `predict` copies it.")] = None
    key: Annotated[str | None, _columns("It names a row, and is no feature.")] = None
    labels_from: options.LabelsFrom = None
    unknown: options.Unknown = None
    read_as: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=KIND", help="category, number, decimal-comma, date, id, ..."),
    ] = None
    text: Annotated[list[str] | None, _columns("A column of prose.")] = None
    tags: Annotated[str | None, _columns("For `fit`: the tags or spans of --text's words.")] = None
    image: Annotated[list[str] | None, _columns("A column of paths to pictures.")] = None
    group: Annotated[str | None, _columns("Rows that share its value stay in one fold.")] = None
    time: Annotated[str | None, _columns("Folds train on its past, and score its future.")] = None
    row_weights: Annotated[str | None, _columns("How much each row counts.")] = None
    metric: Annotated[
        str | None, _name("To choose and score by: accuracy, balanced, f1, auc, log-loss, ...")
    ] = None
    costs: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Its columns: truth, predicted and cost.")
    ] = None
    sampling: Annotated[
        Literal["random", "by-class", "positives"],
        typer.Option(help="How the labelled rows were chosen."),
    ] = "random"
    label_sample: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Labels that belong to no row.")
    ] = None
    learn_rules: Annotated[
        bool, typer.Option("--learn-rules", help="Learn rules from the labels, and obey them.")
    ] = False
    output: Annotated[
        Literal["posterior", "independent"] | None,
        typer.Option(help="What the network is trained to give, if not the method's own."),
    ] = None
    weight: Annotated[
        float | None, typer.Option(help="The unlabelled rows' weight, if not the method's own.")
    ] = None
    steps: Annotated[
        int | None, typer.Option(min=1, help="Steps for each network, if not as the table needs.")
    ] = None
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Go on without labels that break the rules.")
    ] = False
    text_model: Annotated[
        str | None, _name("A sentence-transformers model, its folder, auto or none.")
    ] = None
    image_model: Annotated[str | None, _name("A transformers image model, or its folder.")] = None
    teacher: Annotated[
        str | None, _name("A language or entailment model that answers for some rows.")
    ] = None
    teacher_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Send those rows to this OpenAI-compatible server."),
    ] = None
    teacher_rows: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many rows, if not 400.")
    ] = None
    words: Annotated[
        bool, typer.Option(help="Learn from a text's words too, beside its pretrained vector.")
    ] = True
    student: Annotated[
        bool | None,
        typer.Option(help="Ship one small network, unless it is clearly worse; or never."),
    ] = None
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes the model.")] = 0
    device: Annotated[str, _name("Where to train the networks, such as cuda.")] = "cpu"
    encoding: options.Encoding = "utf-8"
    sheet: options.Sheet = None
    compile_seconds: options.CompileSeconds = Budget.seconds
    compile_megabytes: options.CompileMegabytes = Budget.megabytes
    exact: options.Exact = False

    def are_for_tags(self, table: Location) -> bool:
        return bool(self.tags) or is_conll(table)

    def classifier(
        self, table: Location, method: str, *, to_label: bool = False
    ) -> tuple[SemiSupervisedClassifier, TableSource]:
        model, source = self.estimator(table, method, to_label=to_label)
        if self.are_numbers(source):
            raise SemipriorError(
                f"{some_of(source.roles.labels, 3)}: this command takes classes, and these are "
                "numbers. `fit` and `suggest` take both. For codes, give --read-as COL=category."
            )
        return model, source

    def are_numbers(self, source: TableSource) -> bool:
        from semiprior.data.quantities import are_quantities

        if source.rules or source.listed:
            return bool(source.rules and source.rules.linear)
        return are_quantities(source.y, self._kinds_in(source))

    def estimator(
        self, table: Location, method: str, *, holds_all: bool = False, to_label: bool = False
    ) -> tuple[Any, TableSource]:
        """A classifier or a regressor. A table `to_label` may lack the labels' columns."""
        if self.exact and self.learn_rules:
            raise SemipriorError(
                "--exact needs the rules beforehand. Write them with `semiprior rules learn`, and "
                "give them with --rules in place of --learn-rules."
            )
        from semiprior.data.source import no_labels
        from semiprior.io.reading import TableFile
        from semiprior.rules import Rules

        file = TableFile(table)
        if self.rules is None and not (self.labels or file.is_arff or file.label_columns()):
            raise no_labels()
        rules = Rules.load(self.rules, budget=self._budget) if self.rules else None
        if rules and (linear := rules.linear):
            kinds = [*(f"{name}=number" for name in linear.labels), *(self.read_as or ())]
            named = replace(self, labels=linear.labels, read_as=kinds)
            source = replace(named._source(table, None, holds_all=True), rules=rules)
        else:
            source = self._source(table, rules, holds_all=holds_all, to_label=to_label)
        sample = self.label_sample and TableFile(self.label_sample, self.encoding).read()
        roles, source = source.roles, replace(source, label_sample=sample)
        reading: dict[str, Any] = {
            **self._shared,
            "text": roles.text or None,
            "image": roles.image or None,
            "key": roles.key[0] if roles.key else None,
            "ignore": roles.ignore or None,
            "read_as": self._kinds_in(source) or None,
            "steps": self.steps,
        }
        if self.are_numbers(source):
            from semiprior.estimators.regressor import SemiSupervisedRegressor

            refuse_for_numbers(self._given_but(_FOR_NUMBERS) | {"--method": method != "auto"})
            reading |= {} if self.weight is None else {"weight": self.weight}
            return SemiSupervisedRegressor(rules=rules, **reading), source
        from semiprior.estimators.classifier import SemiSupervisedClassifier

        model = SemiSupervisedClassifier(
            source.rules,
            method,
            metric=self.metric,
            costs=self.costs,
            sampling=self.sampling,
            output=self.output,
            weight=self.weight,
            learn_rules=self.learn_rules,
            words=self.words,
            student=self.student,
            teacher=self.teacher,
            teacher_url=self.teacher_url,
            teacher_rows=self.teacher_rows,
            **reading,
        )
        return model, source

    def tagger(self, table: Location, method: str) -> tuple[SemiSupervisedTagger, TableSource]:
        refuse_for_tags(self._given_but(_FOR_TAGS))
        if not self.text and not is_conll(table):
            raise SemipriorError("--tags needs the column of sentences too: give --text COL.")
        from semiprior.estimators.tagger import SemiSupervisedTagger
        from semiprior.io import conll

        named = replace(self, text=self.text or [conll.WORDS], tags=self.tags or conll.TAGS)
        source = named._source(table, None, holds_all=True)
        for flag, names in [("--text", source.roles.text), ("--tags", source.roles.labels)]:
            if len(names) != 1:
                raise SemipriorError(f"for tagging, {flag} takes one column, not {some_of(names)}.")
        return SemiSupervisedTagger(method, **self._shared), source

    def _source(
        self, table: Location, rules: Rules | None, *, holds_all: bool, to_label: bool = False
    ) -> TableSource:
        import pandas as pd

        from semiprior.data.label_checks import as_marks
        from semiprior.data.options import ReadOptions
        from semiprior.data.source import Roles, open_table
        from semiprior.features.embeddings import Embedder
        from semiprior.io.reading import TableFile
        from semiprior.teacher.asking import Teacher
        from semiprior.training.distributed import Processes
        from semiprior.training.run import seed_from

        named = {each.name: getattr(self, each.name) or [] for each in fields(Roles)}
        roles = Roles(**{k: [v] if isinstance(v, str) else v for k, v in named.items()})
        how = ReadOptions(
            rules,
            embedder=Embedder(verbose=True),
            kinds={
                name: kind
                for name, _, kind in (each.rpartition("=") for each in self.read_as or ())
            },
            teacher=Teacher(self.teacher) if self.teacher else None,
            unknown=as_marks(self.unknown),
            seed=seed_from(self.seed),
            sharing=Processes(self.device),
        )
        file = TableFile(table, self.encoding, self.sheet)
        tables = [
            TableFile(location_of([path]), self.encoding).read() for path in self.labels_from or ()
        ]
        if to_label:
            names = [name.strip() for each in self.labels or () for name in each.split(",")]
            names = [name for name in names if "*" not in name] or (rules.labels if rules else [])
            tables.append(pd.DataFrame(columns=names))
        return open_table(file, roles, how, self._budget, holds_all=holds_all, labels_from=tables)

    def _given_but(self, allowed: set[str]) -> dict[str, object]:
        return {
            f"--{'no-' * (getattr(self, each.name) is False)}{each.name.replace('_', '-')}": True
            for each in fields(self)
            if each.name not in allowed and getattr(self, each.name) not in (each.default, [])
        }

    def _kinds_in(self, source: TableSource) -> dict[str, str]:
        from semiprior.io.pictures import is_folder

        features, labels = source.X.columns.drop(source.roles.ignore), source.roles.labels
        own = {LABEL: "category"} if is_folder(source.X) and LABEL in labels else {}
        return own | _kinds([*features, *labels], self.read_as or [])

    @property
    def _budget(self) -> Budget:
        return options.budget_for(self.compile_seconds, self.compile_megabytes, self.exact)

    @property
    def _shared(self) -> dict[str, Any]:
        """The arguments that either estimator takes."""
        models = {"text_model": self.text_model, "image_model": self.image_model}
        return {name: given for name, given in models.items() if given} | {
            "unknown": self.unknown,
            "skip_invalid": self.skip_invalid,
            "random_state": self.seed,
            "verbose": True,
            "device": self.device,
        }


def _kinds(titles: list[str], given: list[str]) -> dict[str, str]:
    import pandas as pd

    from semiprior.io.wildcards import matching_columns

    kinds: dict[str, str] = {}
    for each in given:
        columns, _, kind = each.rpartition("=")
        if not columns or not kind.strip():
            raise SemipriorError(f"--read-as takes COL=KIND, as in zip=category, and not `{each}`.")
        names = matching_columns(pd.DataFrame(columns=titles), [columns], "--read-as")
        kinds |= dict.fromkeys(names, kind.strip().lower())
    return kinds
