"""Pretrained text and image encoders, each pinned to a commit. None runs code of its own."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar

import numpy as np
import torch
from safetensors import SafetensorError

from semiprior.errors import SemipriorError, needs_extra
from semiprior.features.transformer_files import TransformerFiles
from semiprior.inference.random_state import borrowed_random_state
from semiprior.io.pictures import Picture

Loaded = TypeVar("Loaded")

_PINNED = re.compile("(.+)@([0-9a-f]{40})")

IMAGE_MODEL = "facebook/dinov2-small"

# Its vector tells whether a model is still the same. As a picture's path, it stands for a gradient.
PROBE = "A quick probe: 42 green bottles, and one very good idea."

_FAULTS = OSError, ValueError, ImportError, RuntimeError, EOFError, UnpicklingError, SafetensorError
_SPECIAL_TOKENS = 8
_LONGEST_WORD = 30
_CLASS_TOKEN = re.compile("cls_token|class_embedding")

Backbone = Callable[[Sequence[Any]], np.ndarray]  # of texts, or of pictures


def pinned(name: str, revision: str) -> str:
    return f"{name}@{revision}" if revision else name


def revision_of(name: str, download: Callable[[], object]) -> str:
    """The model's commit in the local cache, after a download if need be. Empty for a folder."""
    if Path(name).is_dir() or _PINNED.fullmatch(name):
        return ""
    if not _downloaded(name):
        download()
    return folder.name if (folder := _downloaded(name)) else ""


def folder_of(name: str) -> Path | None:
    """Where the files of a model, which may be pinned, lie on this machine."""
    if Path(name).is_dir():
        return Path(name)
    return _downloaded(*match.groups()) if (match := _PINNED.fullmatch(name)) else _downloaded(name)


def loaded(name: str, load: Callable[..., Loaded], **options: Any) -> Loaded:
    """Load from the local cache if possible: asking a hub that is out of reach takes minutes."""
    match = None if Path(name).is_dir() else _PINNED.fullmatch(name)
    name, revision = match.groups() if match else (name, None)
    if revision and _downloaded(name, revision):
        try:
            return load(name, revision=revision, local_files_only=True, **options)
        except OSError:  # only some of its files are here
            pass
    return load(name, revision=revision, **options)


def _downloaded(name: str, revision: str | None = None) -> Path | None:
    try:
        from huggingface_hub import try_to_load_from_cache
    except ImportError:  # loading the model says which extra is missing
        return None
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        return None
    # sentence-transformers also knows its own models by their last names.
    for repository in [name] + [f"sentence-transformers/{name}"] * ("/" not in name):
        for file in ("config.json", "modules.json"):
            if isinstance(path := try_to_load_from_cache(repository, file, revision=revision), str):
                return Path(path).parent
    return None


def sentence_model(name: str, device: str) -> Any:
    with needs_extra("text", "A pretrained model of text"):
        from sentence_transformers import SentenceTransformer
    with loading(name, "--text-model"):
        model = loaded(name, SentenceTransformer, device=device, trust_remote_code=False)
    if getattr(model.tokenizer, "pad_token", "") is None:  # as with GPT-2; the mask hides it
        model.tokenizer.pad_token = model.tokenizer.eos_token or model.tokenizer.unk_token
    return model


@lru_cache(maxsize=3)
def text_backbone(name: str, device: str, prompt: str = "", quantised: bool = False) -> Backbone:
    """A text encoder. A long text's vector is the mean of its pieces', by their lengths."""
    if quantised:
        return _quantised_backbone(name, prompt)
    model = sentence_model(name, device)
    most = model.max_seq_length and model.max_seq_length - len(prompt.encode())

    def embed(texts: Sequence[str]) -> np.ndarray:
        pieces = [_pieces(text, model.tokenizer, most) for text in texts]
        flat = [piece for each in pieces for piece in each]
        vectors = np.asarray(model.encode(flat, prompt=prompt or None, show_progress_bar=False))
        parts = np.split(vectors, np.cumsum([len(each) for each in pieces[:-1]], dtype=int))
        lengths = ([len(piece) for piece in each] for each in pieces)
        return np.stack(
            [np.average(a, axis=0, weights=b) for a, b in zip(parts, lengths, strict=True)]
        )

    return embed


def transformer_files(name: str) -> TransformerFiles:
    """Of a model that can be quantised. It is downloaded if need be."""
    if files := TransformerFiles.of(folder_of(name)):
        return files
    sentence_model(name, "cpu")
    if files := TransformerFiles.of(folder_of(name)):
        return files
    raise SemipriorError(
        f"`{name}` is not the text model that was fitted with, or lacks its `model.safetensors` or "
        "`tokenizer.json`. Name that one with --text-model, or fit again."
    )


def _quantised_backbone(name: str, prompt: str) -> Backbone:
    with needs_extra("text", "A pretrained model of text"):
        from semiprior.features.quantised import QuantisedEncoder
    files = transformer_files(name)
    with _naming_faults(name, "--text-model", Exception):  # `tokenizers` raises no narrower kind
        encoder = QuantisedEncoder(files, prompt)

    def embed(texts: Sequence[str]) -> np.ndarray:
        vectors = encoder(texts)
        vectors[[text is PROBE for text in texts]] = encoder.fingerprint
        return vectors

    return embed


def has_text_extra() -> bool:
    return find_spec("sentence_transformers") is not None


def _pieces(text: str, tokenizer: Any, most: int | None) -> list[str]:
    """The text cut at spaces into about equal parts, each short enough for the model."""
    if most is None or len(text.encode()) + _SPECIAL_TOKENS <= most:
        return [text]
    count = -(-len(tokenizer.encode(text, verbose=False)) // most)
    if count == 1 or len(text) < count:
        return [text]
    cuts = [len(text) * at // count for at in range(count)]
    starts = [
        0,
        *(max(text.rfind(" ", max(cut - _LONGEST_WORD, 0), cut), 0) or cut for cut in cuts[1:]),
    ]
    parts = (text[start:stop] for start, stop in pairwise([*starts, len(text)]))
    return [piece for part in parts if part for piece in _pieces(part, tokenizer, most)]


class ImageEncoder(torch.nn.Module):
    """From pixels, as its processor normalises them, to vectors.

    Attributes:
        size: The height and width that it takes.
    """

    def __init__(self, name: str, device: str, crops: bool) -> None:
        super().__init__()
        with needs_extra("image", "A column of images"):
            from PIL import Image
            from transformers import AutoModel
            from transformers.models.auto.image_processing_auto import AutoImageProcessor
        with loading(name, "--image-model"):
            processor = loaded(name, AutoImageProcessor.from_pretrained, trust_remote_code=False)
            model, report = loaded(
                name, AutoModel.from_pretrained, trust_remote_code=False, output_loading_info=True
            )
        # A classifier's file has no weights for the pooler, which would then be random.
        self._pools = not any("pooler" in key for key in report["missing_keys"])
        self.model = getattr(model, "vision_model", model).to(device)
        self.model.config.mask_ratio = 0.0  # a masked autoencoder would hide patches at random
        self._has_token = any(_CLASS_TOKEN.search(key) for key, _ in self.model.named_parameters())
        self._processor, self._device, self._crops = processor, device, crops
        self._probe = Image.radial_gradient("L").convert("RGB")
        self.size = processor([self._probe], return_tensors="pt")["pixel_values"].shape[-2:]
        self.eval()

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        outputs = self.model(pixel_values=pixels.to(self._device, self.model.dtype))
        vectors = getattr(outputs, "pooler_output", None) if self._pools else None
        if vectors is None:
            hidden = outputs.last_hidden_state
            means = hidden.mean((2, 3)) if hidden.dim() == 4 else hidden.mean(1)
            takes_token = self._crops or (self._has_token and hidden.dim() == 3)
            vectors = hidden[:, 0] if takes_token else means
        return vectors.flatten(1).float()

    def normalised(self, arrays: list[np.ndarray]) -> torch.Tensor:
        """Pictures of its `size`, shaped (height, width, 3), as it takes them."""
        keys = (key for key in ("do_resize", "do_center_crop") if hasattr(self._processor, key))
        as_it_is = dict.fromkeys(keys, False)
        return self._processor(arrays, return_tensors="pt", **as_it_is).pixel_values

    @torch.no_grad()
    def embed(self, paths: Sequence[str | Picture]) -> np.ndarray:
        from semiprior.features import pictures

        images = [self._probe if path == PROBE else pictures.opened(path) for path in paths]
        if self._crops:
            stretched = [*map(pictures.stretched, images)]
            pixels = self._processor(stretched, return_tensors="pt").pixel_values
        else:
            pairs, (height, width) = (
                zip(images, map(pictures.name_of, paths), strict=True),
                self.size,
            )
            pixels = self.normalised([pictures.whole(a, height, width, b) for a, b in pairs])
        with borrowed_random_state():
            return self(pixels).numpy(force=True)


@lru_cache(maxsize=2)
def image_encoder(name: str, device: str, crops: bool) -> ImageEncoder:
    return ImageEncoder(name, device, crops)


def image_backbone(name: str, device: str, crops: bool = False) -> Backbone:
    """An image encoder. With `crops` it sees only the centre, as its processor cuts it."""
    return image_encoder(name, device, crops).embed


@contextmanager
def loading(name: str, option: str) -> Iterator[None]:
    from transformers.utils import logging

    logging.disable_progress_bar()
    with _naming_faults(name, option, *_FAULTS), borrowed_random_state():
        yield


@contextmanager
def _naming_faults(name: str, option: str, *kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        reason = str(error).strip().partition("\n")[0]
        raise SemipriorError(
            f"the model `{name}` cannot be loaded: {reason}\nGive {option} the name of a model on "
            "the Hugging Face hub, or a folder that holds one."
        ) from error
