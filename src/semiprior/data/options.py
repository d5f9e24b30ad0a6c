"""The options by which a table is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from semiprior.data import labels
from semiprior.data.design import SamplingDesign
from semiprior.data.shards import Sharing
from semiprior.features.embeddings import Embedded, Embedder, Medium
from semiprior.rules import Rules
from semiprior.teacher.asking import Teacher


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about a table's columns and labels.

    Attributes:
        rules_for: Makes rules from the labels, where `rules` is None.
        media: For text and for images, the columns that hold them and the model that embeds them.
        text_feature: Fits the feature of a column of text.
        kinds: What the user says that some columns hold.
        ignored: The columns that are no features.
        key: The one among them that names a row.
        unknown: The marks that mean no label, if the user has named them.
        words: Whether a text's terms are features too, beside its vector.
        has_own_network: Then an array is left as it is, and columns keep their order.
        design: Its kind. The rows' weights and times are filled in.
        has_quantities: Whether the labels are known to be numbers, and no classes.
        holds_out: Whether rows will be held out.
        owner: The estimator's name, for messages.
        sharing: The processes that each read a share of very many labelled rows.
    """

    rules: Rules | None = None
    rules_for: Callable[[pd.DataFrame], Rules] = labels.rules_without_constraints
    media: Sequence[tuple[Medium, Sequence[str], str]] = ()
    text_feature: Callable[..., Embedded] = Embedded.of_text
    embedder: Embedder = Embedder()
    kinds: Mapping[str, str] = field(default_factory=dict)
    ignored: Sequence[str] = ()
    key: str | None = None
    teacher: Teacher | None = None
    unknown: Sequence[str] | None = None
    words: bool = True
    has_own_network: bool = False
    skip_invalid: bool = False
    design: SamplingDesign = SamplingDesign()
    has_quantities: bool = False
    holds_out: bool = True
    seed: int = 0
    owner: str = "the model"
    sharing: Sharing | None = None
