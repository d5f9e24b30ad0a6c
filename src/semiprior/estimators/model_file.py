"""The model file: safetensors, with a JSON description and a checksum in its metadata."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from semiprior.circuits.budget import Budget
from semiprior.errors import ModelFileError
from semiprior.files import StrPath, write_whole
from semiprior.logic.source import Source
from semiprior.rules import Rules

FORMAT_VERSION = 1

Description = dict[str, Any]


def write_model(path: StrPath, description: Description, tensors: dict[str, Tensor]) -> None:
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    text = json.dumps(description)
    metadata = {
        "format": "semiprior",
        "format_version": str(FORMAT_VERSION),
        "description": text,
        "sha256": _checksum(text, tensors),
    }
    with write_whole(path) as stream:
        stream.write(safetensors.torch.save(tensors, metadata))


def read_model(path: StrPath) -> tuple[Description, dict[str, Tensor]]:
    with open(path, "rb"):  # a missing file gets the system's own message
        pass
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except (safetensors.SafetensorError, OSError, RuntimeError) as error:
        raise damaged(path, error) from error
    version = metadata.get("format_version", "")
    if metadata.get("format") != "semiprior" or not version.isdecimal():
        raise damaged(path, "it names no semiprior format")
    if int(version) > FORMAT_VERSION:
        raise ModelFileError(
            f"{path}: the model has format version {version}, and this semiprior reads up to "
            f"{FORMAT_VERSION}. Upgrade semiprior."
        )
    text = metadata.get("description", "")
    if metadata.get("sha256") != _checksum(text, tensors):
        raise damaged(path, "its checksum does not match")
    return json.loads(text), tensors


def damaged(path: StrPath, reason: object) -> ModelFileError:
    return ModelFileError(
        f"{path}: the file is damaged or is no semiprior model ({reason}). Copy it afresh, or "
        "fit the model again."
    )


def describe_rules(rules: Rules) -> Description:
    source = asdict(rules.source) | {"name": Path(rules.source.name).name}
    return {"source": source, "budget": asdict(rules.budget)}


def restore_rules(description: Description) -> Rules:
    return Rules(Source(**description["source"]), budget=Budget(**description["budget"]))


def _checksum(text: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, str(tensor.dtype), list(tensor.shape)]).encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
