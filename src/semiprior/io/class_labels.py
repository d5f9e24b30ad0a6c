"""The classes' names that Hugging Face's `datasets` keeps in a Parquet file's metadata."""

import json
from pathlib import Path

import pyarrow
import pyarrow.compute as pc

from semiprior.errors import DataError


def class_names(schema: pyarrow.Schema) -> dict[str, list[str]]:
    """For each `ClassLabel` column that still holds numbers, the names that those stand for."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            name: [*map(str, each["names"])]
            for name, each in features.items()
            if isinstance(each, dict) and each.get("_type") == "ClassLabel"
            if name in schema.names and pyarrow.types.is_integer(schema.field(name).type)
        }
    except (TypeError, KeyError, ValueError, AttributeError):
        return {}


def with_class_names(
    batch: pyarrow.RecordBatch, classes: dict[str, list[str]], path: Path
) -> pyarrow.RecordBatch:
    """With names in place of the numbers. −1 is no label."""
    for at, name in enumerate(batch.schema.names):
        if name not in classes:
            continue
        codes, names = batch.column(at).cast("int64"), classes[name]
        for code in {*codes.unique().to_pylist()} - {None, *range(-1, len(names))}:
            problem = f"`{name}` holds {code}, but the file names only {len(names)} classes"
            raise DataError(f"{path}: {problem}.")
        codes = pc.if_else(pc.less(codes, 0), None, codes)
        batch = batch.set_column(at, name, pyarrow.array(names, "large_string").take(codes))
    return batch
