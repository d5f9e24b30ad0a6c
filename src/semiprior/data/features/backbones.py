"""Pretrained models that turn texts and pictures into vectors. None runs code of its own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch

from semiprior.errors import DataError, SemipriorError, needs_extra
from semiprior.inference.random_state import borrowed_random_state

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
IMAGE_MODEL = "facebook/dinov2-small"

# Its vector tells whether a model is still the same. As a picture's path, it stands for a gradient.
PROBE = "A quick probe: 42 green bottles, and one very good idea."

_SPECIAL_TOKENS = 8
_LONGEST_WORD = 30

Backbone = Callable[[Sequence[str]], np.ndarray]


def sentence_model(name: str, device: str) -> Any:
    with needs_extra("text", "A text column"):
        from sentence_transformers import SentenceTransformer
    with _loading(name, "--text-model"):
        return SentenceTransformer(name, device=device, trust_remote_code=False)


@lru_cache(maxsize=2)
def text_backbone(name: str, device: str) -> Backbone:
    model = sentence_model(name, device)

    def embed(texts: Sequence[str]) -> np.ndarray:
        """A long text's vector is the mean of its pieces', by their lengths."""
        pieces = [_pieces(text, model.tokenizer, model.max_seq_length) for text in texts]
        flat = [piece for each in pieces for piece in each]
        vectors = np.asarray(model.encode(flat, show_progress_bar=False))
        parts = np.split(vectors, np.cumsum([len(each) for each in pieces[:-1]], dtype=int))
        lengths = ([len(piece) for piece in each] for each in pieces)
        return np.stack(
            [np.average(a, axis=0, weights=b) for a, b in zip(parts, lengths, strict=True)]
        )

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


@lru_cache(maxsize=2)
def image_backbone(name: str, device: str) -> Backbone:
    with needs_extra("image", "A column of images"):
        from PIL import Image, ImageOps
        from transformers import AutoModel
        from transformers.models.auto.image_processing_auto import AutoImageProcessor
    with _loading(name, "--image-model"):
        processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        model, report = AutoModel.from_pretrained(
            name, trust_remote_code=False, output_loading_info=True
        )
    # A classifier's file has no weights for the pooler, which would then be random.
    pools = not any("pooler" in key for key in report["missing_keys"])
    model = getattr(model, "vision_model", model).to(device).eval()

    def picture(path: str) -> Image.Image:
        if path == PROBE:
            return Image.radial_gradient("L").convert("RGB")
        try:
            with Image.open(path) as image:
                upright = ImageOps.exif_transpose(image)
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise DataError(f"{Path(path)}: this is not a readable image: {error}") from error
        if upright.mode.startswith(("I", "F")):  # converting 16 bits would clip, not scale
            pixels = np.asarray(upright, np.float64)
            upright = Image.fromarray(
                np.uint8(255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1))
            )
        return upright.convert("RGB")

    @torch.no_grad()
    def embed(paths: Sequence[str]) -> np.ndarray:
        batch = processor([picture(path) for path in paths], return_tensors="pt")
        outputs = model(pixel_values=batch["pixel_values"].to(device, model.dtype))
        pooled = getattr(outputs, "pooler_output", None) if pools else None
        vectors = outputs.last_hidden_state[:, 0] if pooled is None else pooled
        return vectors.flatten(1).float().numpy(force=True)

    return embed


@contextmanager
def _loading(name: str, option: str) -> Iterator[None]:
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        with borrowed_random_state():
            yield
    except (OSError, ValueError, ImportError) as error:
        reason = str(error).strip().splitlines()[0]
        raise SemipriorError(
            f"the model `{name}` cannot be loaded: {reason}\nGive {option} the name of a model on "
            "the Hugging Face hub, or a folder that holds one."
        ) from error
