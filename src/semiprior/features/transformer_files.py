"""Reading a text encoder of the BERT family from its folder, without transformers."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
from torch import Tensor

from semiprior.features.text_models import settings_in

_FILES = ("model.safetensors", "tokenizer.json")


class LayerNames(NamedTuple):
    """What a family calls the parts of its layer number `{}`."""

    layer: str
    query_key_value: list[str]
    mixing: str
    first_norm: str
    up: str = "intermediate.dense"
    down: str = "output.dense"
    second_norm: str = "output.LayerNorm"


_BERT = LayerNames(
    "encoder.layer.{}.",
    [f"attention.self.{part}" for part in ("query", "key", "value")],
    "attention.output.dense",
    "attention.output.LayerNorm",
)
_FAMILIES = dict.fromkeys(["bert", "roberta", "xlm-roberta"], _BERT) | {
    "mpnet": LayerNames(
        "encoder.layer.{}.",
        [f"attention.attn.{part}" for part in "qkv"],
        "attention.attn.o",
        "attention.LayerNorm",
    ),
    "distilbert": LayerNames(
        "transformer.layer.{}.",
        [f"attention.{part}_lin" for part in "qkv"],
        "attention.out_lin",
        "sa_layer_norm",
        "ffn.lin1",
        "ffn.lin2",
        "output_layer_norm",
    ),
}


@dataclass(frozen=True)
class TransformerFiles:
    """An encoder whose vector is the mean of its tokens' states, or else the first one's.

    Attributes:
        first_position: The row of the positions' embeddings that the first token takes.
        most_tokens: In one piece of a text, with the special ones.
    """

    folder: Path
    names: LayerNames
    layers: int
    heads: int
    epsilon: float
    first_position: int
    most_tokens: int
    takes_mean: bool

    @classmethod
    def of(cls, folder: Path | None) -> "TransformerFiles | None":
        """None for any other kind of model, or one that sentence-transformers would add to."""
        if folder is None or not all((folder / name).is_file() for name in _FILES):
            return None
        config, own = (settings_in(folder, f"{x}config.json") for x in ("", "sentence_bert_"))
        names, pooling = _FAMILIES.get(config.get("model_type")), _pooling(folder)
        is_usual = (
            config.get("hidden_act", config.get("activation")) == "gelu"
            and config.get("position_embedding_type") in (None, "absolute")
            and not (config.get("is_decoder") or config.get("auto_map") or own.get("do_lower_case"))
            and not settings_in(folder, "config_sentence_transformers.json").get(
                "default_prompt_name"
            )
        )
        if names is None or not is_usual or pooling not in ("mean", "cls"):
            return None
        # RoBERTa and its kin count on from their padding token's number.
        is_bert = config["model_type"] in ("bert", "distilbert")
        first = 0 if is_bert else config.get("pad_token_id", 1) + 1
        of_tokenizer = settings_in(folder, "tokenizer_config.json").get("model_max_length")
        limits = (
            own.get("max_seq_length") or of_tokenizer,
            config["max_position_embeddings"] - first,
        )
        return cls(
            folder,
            names,
            config.get("num_hidden_layers") or config["n_layers"],
            config.get("num_attention_heads") or config["n_heads"],
            config.get("layer_norm_eps", 1e-12),
            first,
            int(min(filter(None, limits))),
            pooling == "mean",
        )

    def weights(self) -> dict[str, Tensor]:
        """In single precision, under the bare encoder's names of today."""
        found = {}
        for key, each in safetensors.torch.load_file(self.folder / _FILES[0]).items():
            name = re.sub(r"^\w+\.(?=embeddings\.|encoder\.|transformer\.)", "", key)
            found[name.replace(".gamma", ".weight").replace(".beta", ".bias")] = each.float()
        return found

    def tokenizer(self, prompt: str) -> tuple[Any, list[int]]:
        """One for texts as written, which adds no token; and the tokens of the prompt alone.

        Those end in the special token that closes a text.
        """
        from tokenizers import Tokenizer, normalizers

        whole = Tokenizer.from_file(str(self.folder / _FILES[1]))
        whole.no_padding()
        whole.no_truncation()
        bare = Tokenizer.from_str(json.dumps(json.loads(whole.to_str()) | {"post_processor": None}))
        as_read = [normalizers.NFC(), normalizers.Replace("\r\n", "\n"), normalizers.Strip()]
        own = [] if whole.normalizer is None else [whole.normalizer]
        bare.normalizer = normalizers.Sequence([*as_read, *own])
        return bare, whole.encode(prompt.strip()).ids


def _pooling(folder: Path) -> str | None:
    if not (folder / "modules.json").exists():
        return "mean"
    modules = settings_in(folder, "modules.json") or []
    kinds = [each["type"].rpartition(".")[2] for each in modules]
    if (
        kinds[:2] != ["Transformer", "Pooling"]
        or {*kinds[2:]} - {"Normalize"}
        or modules[0]["path"]
    ):
        return None
    config = settings_in(folder / modules[1]["path"], "config.json")
    flags = [key for key, is_on in config.items() if key.startswith("pooling_mode_") and is_on]
    known = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
    mode = config.get("pooling_mode") or (known.get(flags[0]) if len(flags) == 1 else None)
    return mode if config.get("include_prompt", True) else None
