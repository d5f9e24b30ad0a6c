"""Safetensors, with a format version, a JSON description and a checksum in its metadata."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from semiprior.errors import ModelFileError
from semiprior.files import StrPath, write_whole

Description = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """A kind of tensor file, with its latest version and the words for its errors."""

    name: str
    version: int
    noun: str
    cure: str

    def damaged(self, path: StrPath, reason: object) -> ModelFileError:
        return ModelFileError(
            f"{path}: the file is damaged or is no semiprior {self.noun} ({reason}). {self.cure}"
        )


class TensorFile(NamedTuple):
    version: int
    description: Description
    tensors: dict[str, Tensor]


def write_tensors(
    path: StrPath,
    kind: Format,
    description: Description,
    tensors: dict[str, Tensor],
    *,
    private: bool = False,
) -> None:
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    text = json.dumps(description)
    metadata = {
        "format": kind.name,
        "format_version": str(kind.version),
        "description": text,
        "sha256": checksum(text, tensors),
    }
    with write_whole(path, private=private) as stream:
        stream.write(safetensors.torch.save(tensors, metadata))


def read_tensors(path: StrPath, kind: Format) -> TensorFile:
    with open(path, "rb"):  # a missing file gets the system's own message
        pass
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except (safetensors.SafetensorError, OSError, RuntimeError) as error:
        raise kind.damaged(path, error) from error
    version = metadata.get("format_version", "")
    if metadata.get("format") != kind.name or not version.isdecimal():
        raise kind.damaged(path, "it does not name that format")
    if int(version) > kind.version:
        raise ModelFileError(
            f"{path}: the {kind.noun} has format version {version}, and this semiprior reads up "
            f"to {kind.version}. Upgrade semiprior."
        )
    text = metadata.get("description", "")
    if metadata.get("sha256") != checksum(text, tensors):
        raise kind.damaged(path, "its checksum does not match")
    return TensorFile(int(version), json.loads(text), tensors)


def checksum(text: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, str(tensor.dtype), list(tensor.shape)]).encode())
        if tensor.numel():
            digest.update(tensor.contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
