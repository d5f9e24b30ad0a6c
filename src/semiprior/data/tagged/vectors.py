"""A pretrained text model's vectors for each word in its sentence."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from semiprior.errors import SemipriorError
from semiprior.features import backbones, embedding_cache
from semiprior.features.text_models import SMALL_MODEL
from semiprior.io.cells import composed
from semiprior.progress import Progress

# The stretches of the model's depth whose layers are averaged into a word's two vectors. The first
# says which word it is, and the second what it means here. The top layer is left out: it has been
# trained to speak for the whole text. Stored models rely on these.
DEPTHS = ((1 / 6, 1 / 6), (3 / 6, 5 / 6))

HALF = "<f2"
_PIECES_AT_ONCE, _SENTENCES_AT_ONCE = 1024, 256
_LONGEST_WINDOW, _MOST_PIECES = 512, 16
_PROBED = 32

Tokens = Sequence[str]


@dataclass(frozen=True)
class WordEmbedder:
    """Contextual word vectors from a pretrained model.

    `keeps` says whether new vectors go into the cache, which predicting would flood.
    """

    model: str
    device: str = "cpu"
    verbose: bool = False
    keeps: bool = True

    def __call__(self, sentences: Sequence[Tokens]) -> tuple[Tensor, list[float]]:
        """All their words' vectors, (words, 2, width) in float16. And the model's probe."""
        items = [backbones.PROBE.split(), *sentences]
        keys, found = self.by_key(items)
        width = found[keys[0]].size // len(items[0]) // len(DEPTHS)
        flat = np.concatenate([found[key].ravel() for key in keys if key in found])
        vectors = torch.from_numpy(flat).view(-1, len(DEPTHS), width)
        probe = normalize(vectors[: len(items[0]), -1].float().mean(0), dim=0)
        return vectors[len(items[0]) :], probe[:_PROBED].tolist()

    def by_key(self, items: Sequence[Tokens]) -> tuple[list[bytes], dict[bytes, np.ndarray]]:
        """Each sentence's key in the cache, and the vectors of those that have a word."""
        keys = embedding_cache.keys_for(self.model, (f"\0{json.dumps(w)}".encode() for w in items))
        found = embedding_cache.fetch(keys, HALF)
        wanted = {key: each for key, each in zip(keys, items, strict=True) if key not in found}
        if wanted := {key: each for key, each in wanted.items() if each}:
            found |= self._embed(wanted | ({keys[0]: items[0]} if items[0] else {}))
        return keys, found

    def _embed(self, items: dict[bytes, Tokens]) -> dict[bytes, np.ndarray]:
        found: dict[bytes, np.ndarray] = {}
        keys = sorted(items, key=lambda key: len(items[key]))
        with Progress("Embedding the words", len(keys), show=self.verbose) as progress:
            backbone = word_backbone(self.model, self.device)
            for start in range(0, len(keys), _SENTENCES_AT_ONCE):
                batch = keys[start : start + _SENTENCES_AT_ONCE]
                found |= (new := dict(zip(batch, backbone([items[k] for k in batch]), strict=True)))
                if self.keeps:
                    embedding_cache.store(new, HALF)
                progress.advance(len(batch))
        return found


@lru_cache(maxsize=2)
def word_backbone(name: str, device: str) -> Callable[[Sequence[Tokens]], list[np.ndarray]]:
    model = backbones.sentence_model(name, device)
    if (network := model.transformers_model) is None:
        raise SemipriorError(
            f"`{name}` does not read words in their context, which tagging needs. Give "
            f"--text-model a transformer, such as {SMALL_MODEL}."
        )
    if network.config.is_encoder_decoder:
        network = network.get_encoder()
    tokenizer = model.tokenizer
    marked = tokenizer("a", return_special_tokens_mask=True)
    ids, is_special = marked["input_ids"], marked["special_tokens_mask"]
    before, after = ids[: is_special.index(0)], ids[len(ids) - is_special[::-1].index(0) :]
    room = min(model.max_seq_length or _LONGEST_WINDOW, _LONGEST_WINDOW) - len(before) - len(after)

    def embed(sentences: Sequence[Tokens]) -> list[np.ndarray]:
        distinct = list({word for words in sentences for word in words})
        # Without the space, some tokenizers would spell each word as the rest of another.
        split = tokenizer([f" {composed(word)}" for word in distinct], add_special_tokens=False)
        pieces = {
            word: own[: min(_MOST_PIECES, room)] or [tokenizer.unk_token_id or 0]
            for word, own in zip(distinct, split["input_ids"], strict=True)
        }
        spelt = ([pieces[word] for word in words] for words in sentences)
        windows = [window for each in spelt for window in _windows(each, room)]
        size = max(_PIECES_AT_ONCE // max(sum(map(len, each)) for each in windows), 1)
        batches = (windows[start : start + size] for start in range(0, len(windows), size))
        vectors = torch.cat([_pooled(network.eval(), each, before, after) for each in batches])
        if not vectors.isfinite().all():
            raise SemipriorError(f"`{name}` gives vectors that are not finite. Try another model.")
        return [each.numpy() for each in vectors.split([len(words) for words in sentences])]

    return embed


def _windows(words: list[list[int]], room: int) -> Iterator[list[list[int]]]:
    """The words in runs of about equal length, each short enough for the model."""
    total = sum(map(len, words))
    enough = total / math.ceil(total / room)
    start = used = 0
    for at, word in enumerate(words):
        if used >= enough or used + len(word) > room:
            yield words[start:at]
            start, used = at, 0
        used += len(word)
    yield words[start:]


@torch.no_grad()
def _pooled(
    network: Any, windows: list[list[list[int]]], before: list[int], after: list[int]
) -> Tensor:
    """For each word, the direction of the sum of its pieces' vectors."""
    rows = [[*before, *(piece for word in each for piece in word), *after] for each in windows]
    lengths = torch.tensor([len(row) for row in rows]).unsqueeze(1)
    places = torch.arange(int(lengths.max()))
    ids = torch.tensor([row + [0] * (len(places) - len(row)) for row in rows])
    inputs = {"input_ids": ids, "attention_mask": (places < lengths).long()}
    layers = network(
        **{key: each.to(network.device) for key, each in inputs.items()}, output_hidden_states=True
    ).hidden_states
    is_word = (places >= len(before)) & (places < lengths - len(after))
    owners = torch.repeat_interleave(torch.tensor([len(word) for each in windows for word in each]))
    stretches = ([round(share * (len(layers) - 1)) for share in each] for each in DEPTHS)
    summed = [torch.stack(layers[low : high + 1]).float().sum(0) for low, high in stretches]
    of_pieces = torch.stack(summed, 2).cpu()[is_word]
    of_words = of_pieces.new_zeros(int(owners[-1]) + 1, *of_pieces.shape[1:])
    return normalize(of_words.index_add(0, owners, of_pieces), dim=2).half()
