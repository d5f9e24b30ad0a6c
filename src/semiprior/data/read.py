"""From what the user gives `fit` to a dataset, and to the schema that new rows are read by."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data import intake, labels, marks, taxonomy
from semiprior.data.arrays import as_frame, dense
from semiprior.data.copies import counted_rows, fixed_order
from semiprior.data.dataset import Dataset
from semiprior.data.descriptions import descriptions_of
from semiprior.data.drawn import Drawn, Sharing
from semiprior.data.features.backbones import TEXT_MODEL, has_text_extra
from semiprior.data.features.columns import Feature, feature_of
from semiprior.data.features.embeddings import Embedded, Embedder, Medium
from semiprior.data.features.encoder import Encoder
from semiprior.data.features.images import are_images
from semiprior.data.features.kinds import Table
from semiprior.data.features.legacy import as_in_format_1
from semiprior.data.features.numbers import Number
from semiprior.data.features.recognition import MARKS, Recogniser
from semiprior.data.features.words import Bag, Vocabulary, texts_of
from semiprior.data.hints import hints_on, unspoken
from semiprior.data.origin import Origin, Sampling, mask_from, times_from, weights_from
from semiprior.data.parts import InMemory, OnDisk
from semiprior.data.pool import LIMITS
from semiprior.data.slots import labels_by_image, slots_of
from semiprior.errors import DataError, some_of
from semiprior.evidence.hints import Hints
from semiprior.evidence.labels import Labels
from semiprior.logic.core.columns import UNKNOWN
from semiprior.rules import Rules
from semiprior.tables.places import require_columns, table_name
from semiprior.tables.titles import with_titles


@dataclass(frozen=True)
class Reading:
    """How a table is to be read.

    Attributes:
        rules_for: Makes rules from the labels, where `rules` is None.
        media: For text and for images, the columns that hold them and the model that embeds them.
        kinds: What the user says that some columns hold.
        unknown: The marks that mean no label, if the user has named them.
        words: Whether a text's terms are features too, beside its vector.
        has_own_network: Then an array is left as it is, and columns keep their order.
        holds_out: Whether rows will be held out.
        resumes_format_1: Whether the fit goes on from such a checkpoint.
        owner: The estimator's name, for messages.
        sharing: The processes that each read a share of very many labelled rows.
    """

    rules: Rules | None = None
    rules_for: Callable[[pd.DataFrame], Rules] = labels.rules_without_constraints
    media: Sequence[tuple[Medium, Sequence[str], str]] = ()
    embedder: Embedder = Embedder()
    kinds: Mapping[str, str] = field(default_factory=dict)
    unknown: Sequence[str] | None = None
    words: bool = True
    has_own_network: bool = False
    skip_invalid: bool = False
    sampling: Sampling = "random"
    holds_out: bool = True
    resumes_format_1: bool = False
    seed: int = 0
    owner: str = "the model"
    sharing: Sharing | None = None


@dataclass(frozen=True)
class RowFacts:
    """The arguments of `fit` from which an `Origin` is made."""

    weight: Any = None
    time: Any = None
    suggested: Any = None


@dataclass(frozen=True)
class Census:
    """How many rows had all labels, some and none, and which rows were used and skipped.

    Attributes:
        places: Where the rows that were read lie in their table, if they were drawn from it.
        streamed: How many labelled rows were learnt from on disk.
    """

    counts: tuple[int, int, int]
    used: np.ndarray
    skipped: np.ndarray
    places: np.ndarray | None = None
    streamed: int = 0

    @property
    def used_in_table(self) -> np.ndarray:
        return self.used if self.places is None else self.places[self.used]

    @property
    def skipped_in_table(self) -> np.ndarray:
        return self.skipped if self.places is None else self.places[self.skipped.astype(int)]


@dataclass(frozen=True)
class Schema:
    """All that it takes to read new rows, and to spell their labels as the user did.

    Attributes:
        declares_values: Whether the user gave the rules, so that any other value is a mistake.
        census: Of the training table. A model file does not hold it.
    """

    rules: Rules
    declares_values: bool
    form: labels.LabelForm
    encoder: Encoder
    census: Census | None = None

    def table(self, X: Any) -> pd.DataFrame:
        """X under the names that it was fitted with, with the rules' numbers as numbers."""
        features = {feature.name: feature for feature in self.encoder.features or []}
        numbers = [features[name] for name in numeric_inputs(self.rules) if name in features]
        return _with_numbers(self.encoder.table(X), numbers)


def read(
    X: Any,
    y: Any,
    how: Reading = Reading(),
    label_sample: Any = None,
    proportions: Any = None,
    groups: Any = None,
    facts: RowFacts = RowFacts(),
) -> tuple[Dataset, Schema]:
    drawn, X = (X, X.frame) if isinstance(X, Drawn) else (None, X)
    is_array = not isinstance(X, pd.DataFrame) and (how.has_own_network or are_images(dense(X)))
    table = pd.DataFrame(index=range(len(dense(X)))) if is_array else as_frame(X)
    y = labels.as_given(y, how.rules, len(table))
    rules, given, sample, weight = _labels(y, label_sample, how, facts.weight)
    table = with_titles(table, rules.inputs)
    require_columns(table, rules.inputs, "the rules take as input")
    require_columns(table, list(how.kinds), "`read_as` names")
    inputs = _input_features(table, rules, how.kinds)
    X = table if isinstance(X, pd.DataFrame) and set(rules.inputs) - set(map(str, X)) else X
    table = _with_numbers(table, inputs.values())
    frame = intake.beside(table, taxonomy.with_ends(given, rules), rules)
    if weight is not None and not weight.all():
        frame = frame.assign(**{name: frame[name].where(weight.numpy() > 0) for name in given})
    known, usable, skipped = intake.checked_rows(rules, frame, skip=how.skip_invalid)
    usable, is_even = counted_rows(weight, usable, may_repeat=not how.holds_out)
    counted = None if weight is None else usable
    form = labels.label_form(labels.shape_of(y), rules, given)

    known = intake.with_derived(rules, known)
    is_label = [not column.is_input for column in rules.theory.declared]
    has_label = (known != UNKNOWN)[usable][:, is_label].any(axis=1)
    some = int(has_label.sum())
    has_hints = bool(rules.knowledge.heuristics or _media(how, rules)["text"][0])
    if not some and not (has_hints and len(usable)):
        raise _nothing_to_learn_from(table, rules)
    space = LIMITS.space(rules, min(len(usable) if has_hints else some, LIMITS.labelled))
    most = LIMITS.unlabelled if is_array else LIMITS.unlabelled_of_table(space, table.shape[1])
    labelled, excess = usable[has_label], drawn.excess if drawn else None
    limits = len(labelled) if drawn else LIMITS.labelled, most
    pool = LIMITS.pool(usable, has_label, limits, how.seed)
    if len(labelled) > limits[0] and not how.resumes_format_1:
        pool, excess = LIMITS.with_rare_rows(pool, labelled, known[:, is_label], how.seed)

    shares = intake.shares(rules, form, proportions)
    numbers, given_groups = intake.group_numbers(groups, len(table)), groups
    unpaired = intake.label_sample(rules, sample, skip=how.skip_invalid)
    when, suggested = times_from(facts.time, len(table)), mask_from(facts.suggested, len(table))

    if is_array:
        encoder = Encoder.for_array(X, how.owner)
    else:
        encoder = _encoder(
            X, counted, pool, how, rules, inputs, is_named=isinstance(y, pd.DataFrame)
        )
    values = encoder.encode(X, pool, how.embedder)
    if not how.holds_out and not how.resumes_format_1:
        order = fixed_order(values, torch.from_numpy(known[pool]))
        values, pool = values[order], pool[order.numpy()]
    census = Census(_counts(known[np.unique(usable)][:, is_label]), pool, skipped)
    if drawn:
        census = replace(census, counts=drawn.counts, places=table.index.to_numpy())
    origin = Origin(None if is_even else weight, when, suggested, how.sampling).take(
        torch.from_numpy(pool)
    )
    are_fair = None if origin.suggested is None else ~origin.suggested
    if excess is not None and (excess[pool] != 1).any():
        origin, are_fair = origin.thinned(torch.from_numpy(excess[pool]), how.seed)
    gold = Labels(space, torch.from_numpy(known[pool]), are_fair)
    evidence = gold, *intake.on_proportions(unpaired, shares)
    features = encoder.for_learners(values, is_table=not how.has_own_network)
    if isinstance(features, Table) and (by_image := _labels_by_image(how, rules)):
        features = replace(features, slots=slots_of(encoder.features or [], by_image))
    hints = hints_on(table, pool, rules, encoder.features or [], how.embedder)
    if not some:
        _check_hints_alone(table, rules, hints)
    groups = None if numbers is None else numbers[pool]
    data = Dataset(space, features, evidence, groups, form, hints, origin)
    schema = Schema(rules, how.rules is not None, form, encoder, census)

    def encode(part: pd.DataFrame) -> np.ndarray:
        return encoder.encode(part, None, replace(how.embedder, verbose=False)).numpy()

    if not isinstance(features, Table) or how.resumes_format_1:
        return data, schema
    if drawn and sum(drawn.counts[:2]) > given.notna().any(axis=1).sum():
        skips = how.skip_invalid or how.rules is None
        on_disk = OnDisk(drawn, rules, skips, facts.weight, given_groups, facts.time)
        return replace(data, every_row=on_disk.every_row(pool, encode, schema.table)), schema
    if len(labelled) > len(data.labelled):
        in_memory = InMemory(encoder.table(X), known, weight, numbers, when)
        data = replace(data, every_row=in_memory.every_row(labelled, pool, encode, how.sharing))
    return data, schema


def _counts(labels: np.ndarray) -> tuple[int, int, int]:
    """How many rows have all labels, some and none."""
    some, whole = (int(each(labels != UNKNOWN, axis=1).sum()) for each in (np.any, np.all))
    return whole, some - whole, len(labels) - some


def _check_hints_alone(table: pd.DataFrame, rules: Rules, hints: Hints) -> None:
    if hints.descriptions is None and not any(len(claim.rows) for claim in hints.votes):
        raise _nothing_to_learn_from(table, rules)
    if silent := some_of(unspoken(rules, hints), 6):
        problem = f"nothing speaks for {silent}, so answers of that kind are mere guesses"
        warnings.warn(f"{problem}. Add rules of thumb, descriptions or labels.", stacklevel=4)


def _nothing_to_learn_from(table: pd.DataFrame, rules: Rules) -> DataError:
    silent = ", and no rule of thumb applies to any row" if rules.knowledge.heuristics else ""
    return DataError(
        f"{table_name(table)}: no row is labelled{silent}. Fill in {some_of(rules.labels, 5)} for "
        "some rows. Or write rules of thumb (`soft: ...`), or with a column of text describe the "
        "values (`about ...`)."
    )


def _labels(
    y: Any, label_sample: Any, how: Reading, weights: Any
) -> tuple[Rules, pd.DataFrame, pd.DataFrame | None, Tensor | None]:
    """The rules, and `y` and the sample with a column for each label, and the weights."""
    is_positives = how.sampling == "positives"
    unknown = ["-1"] if how.unknown is None and is_positives else how.unknown
    given = labels.label_frame(y, how.rules, unknown=unknown)
    weight = weights_from(weights, given.notna().any(axis=1).to_numpy())
    found = given if weight is None else given[weight.numpy() > 0]
    sample = None
    if label_sample is not None:
        sample = labels.label_frame(label_sample, how.rules, list(given.columns), how.unknown)
        found = pd.concat([found, sample], ignore_index=True)
        found.attrs = given.attrs
    if how.rules:
        return how.rules, given, sample, weight
    marks.check_classes(found, is_told=how.unknown is not None)
    found = labels.with_other_values(found) if is_positives else taxonomy.with_ends(found, None)
    return how.rules_for(found), given, sample, weight


def numeric_inputs(rules: Rules) -> list[str]:
    return [column.name for column in rules.knowledge.theory.declared if column.cuts is not None]


def _input_features(
    table: pd.DataFrame, rules: Rules, kinds: Mapping[str, str]
) -> dict[str, Feature]:
    """A number that the rules read is read once, so that they and the learners agree on it."""
    recogniser, found = Recogniser(table), {}
    for name in numeric_inputs(rules):
        if (kind := kinds.get(name, "number")) not in ("number", *MARKS):
            raise DataError(f"the rules take `{name}` as a number, so it cannot be read as {kind}.")
        found[name] = feature_of(table, name, recogniser.numerals(name, kind, takes_bounds=False))
    return found


def _with_numbers(table: pd.DataFrame, features: Iterable[Feature]) -> pd.DataFrame:
    numbers = [each for each in features if isinstance(each, Number) and each.name in table]
    return table.assign(**{each.name: each.values(table) for each in numbers}) if numbers else table


def _media(how: Reading, rules: Rules) -> dict[Medium, tuple[list[str], str]]:
    media: dict[Medium, tuple[list[str], str]] = {"text": ([], TEXT_MODEL)}
    media |= {medium: (list(names), model) for medium, names, model in how.media}
    names, model = media["text"]
    return media | {"text": (list(dict.fromkeys([*names, *rules.knowledge.texts])), model)}


def _labels_by_image(how: Reading, rules: Rules) -> dict[str, list[str]]:
    images = [name for medium, names, _ in how.media if medium == "image" for name in names]
    return {} if how.resumes_format_1 else labels_by_image(images, rules)


def _encoder(
    X: Any,
    counted: np.ndarray | None,
    rows: np.ndarray,
    how: Reading,
    rules: Rules,
    inputs: Mapping[str, Feature],
    *,
    is_named: bool,
) -> Encoder:
    table, media = as_frame(X), _media(how, rules)
    ready = dict(inputs)
    for medium, (names, model) in media.items():
        require_columns(table, names, f"`{medium}` names")
        if medium == "text" and model == TEXT_MODEL and names and not has_text_extra():
            ready |= {name: _bag(table, name, rows, rules) for name in names}
            continue
        # Images that share a network are centred and scaled alike.
        are_alike = medium == "image" and _labels_by_image(how, rules)
        for alike in [names] if are_alike else ([name] for name in names):
            found = [how.embedder.vectors(table, name, medium, model, rows) for name in alike]
            ready |= {each.name: each for each in Embedded.alike(alike, medium, model, found)}
    if rules.knowledge.descriptions and not media["text"][0]:
        warnings.warn("`about` needs a column of text, and is left unused.", stacklevel=4)
    columns = rules.knowledge.theory.declared
    choices = [c.name for c in columns if c.is_input and c.cuts is None and not c.is_yes_no]
    encoder = Encoder.for_table(
        X,
        how.owner,
        keeps_order=how.has_own_network,
        labels=rules.outputs if how.rules or is_named else (),
        kinds=dict.fromkeys(choices, "category") | dict(how.kinds),
        ready=ready,
        rows=counted,
    )
    if how.resumes_format_1:
        encoder = as_in_format_1(encoder, table, keeps_order=how.has_own_network)
    elif not how.has_own_network:
        encoder = encoder.with_levels(table if counted is None else table.iloc[counted])
    read = sorted(media["text"][0]) if how.words and not how.has_own_network else []
    vocabularies = (Vocabulary.of(name, texts_of(table, name, rows)) for name in read)
    return replace(encoder, vocabularies=tuple(each for each in vocabularies if each.terms))


def _bag(table: pd.DataFrame, name: str, rows: np.ndarray, rules: Rules) -> Bag:
    warnings.warn(
        f"the extra `text` is missing, so `{name}` is read by its words alone. A pretrained model "
        'does far better with few labels: pip install ".[text]".',
        stacklevel=5,
    )
    descriptions = [text for each in descriptions_of(rules) for text in each]
    return Bag.of(name, texts_of(table, name, rows), descriptions)
