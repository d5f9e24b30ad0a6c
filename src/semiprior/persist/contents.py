"""What a model file holds, for someone who is about to pass it on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from semiprior.files import StrPath
from semiprior.io.hashing import Stored
from semiprior.persist.migrations.models import migrated_model
from semiprior.persist.model_file import FORMAT
from semiprior.tensor_file import Description, read_tensors

# The tensors that hold centroids, or training rows if the model is not concealed.
_POINTS = dict.fromkeys(["kernel", "kernel odds", "warped kernel"], "centres")
_POINTS["neighbours"] = "points"


@dataclass(frozen=True)
class StoredValues:
    """The words or values of one column that the file spells out, and how many it has as hashes."""

    column: str
    readable: list[str]
    hashed: int


@dataclass(frozen=True)
class Inventory:
    """`training_rows` and `centroids` count the points of the member that has most."""

    format_version: int
    kind: str
    columns: list[str]
    labels: dict[str, list]
    rules: str
    members: list[str]
    numbers: int
    holds_rows: bool
    training_rows: int
    centroids: int
    values: list[StoredValues]
    has_summary: bool
    hashes_rare_values: bool
    hashed_rows: int


def contents_of(path: StrPath) -> Inventory:
    """No pretrained model, network or compiled rules are needed to tell."""
    version, description, tensors = read_tensors(path, FORMAT)
    description = migrated_model(version, description)
    members = list(_members(description.get("members", []), ""))
    points = max((_points(tensors, prefix, kind) for prefix, kind in members), default=0)
    is_concealed = description["is_concealed"]
    rows = 0 if is_concealed else points
    form = description.get("form")
    return Inventory(
        version,
        description["kind"],
        [fields["name"] for _, fields in description["features"]],
        {form["tags_name"]: form["tags"]} if form else _labels(description),
        description["rules"]["source"]["text"] if "rules" in description else "",
        sorted({kind for _, kind in members}),
        sum(tensor.numel() for tensor in tensors.values()),
        rows > 0,
        rows,
        points - rows,
        list(_values(description)),
        bool(description.get("summary")),
        is_concealed,
        record["hashes"]["shape"][0] if (record := description.get("record")) else 0,
    )


def _labels(description: Description) -> dict[str, list]:
    return description["labels"]["spellings"] if "labels" in description else {}


def _members(described: list[Description], prefix: str) -> Iterator[tuple[str, str]]:
    """Each one's prefix among the tensors, and its kind."""
    for at, member in enumerate(described):
        if "members" in member:
            yield from _members(member["members"], f"{prefix}members.{at}.")
        else:
            yield f"{prefix}members.{at}.", member["kind"]


def _points(tensors: dict[str, Tensor], prefix: str, kind: str) -> int:
    return len(tensors[prefix + _POINTS[kind]]) if kind in _POINTS else 0


def _values(description: Description) -> Iterator[StoredValues]:
    by_column: dict[str, list[Stored]] = {}
    parts = [fields for _, fields in description["features"]]
    for fields in [*parts, *description["levels"], *description["vocabularies"]]:
        spelling = fields.get("numerals") or fields.get("calendar") or {}
        for key in ("values", "words", "terms", "gaps"):
            by_column.setdefault(fields["name"], []).extend((fields | spelling).get(key, []))
    if "vocabulary" in description:
        by_column.setdefault(description["form"]["text_name"], []).extend(description["vocabulary"])
    return (_counted(name, stored) for name, stored in by_column.items() if stored)


def _counted(name: str, stored: Sequence[Stored]) -> StoredValues:
    distinct = dict.fromkeys(stored)
    readable = [each for each in distinct if isinstance(each, str) and each]
    return StoredValues(name, readable, sum(isinstance(each, int) for each in distinct))
