"""Which pretrained model reads a column of text, with what prompt, and in which languages."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from semiprior.features.languages import foreign_shares

AUTO = "auto"
NO_MODEL = "none"  # a text is then read by its words alone
SMALL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# The first knows topics, and the second tone and form too.
ENGLISH_MODEL = f"{SMALL_MODEL}+intfloat/e5-small-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MEASURED_IN_INT8 = (*ENGLISH_MODEL.split("+"), MULTILINGUAL_MODEL)
# Any other model is quantised only if that changes its vectors for these little.
TRIAL_TEXTS = (
    "My card was charged twice for one order.",
    "what time does the shop open on sunday",
    "The film is slow, but its last hour is wonderful!",
    "Error 502 after the update; restarting did not help.",
    "Shares fell by 3% as oil prices rose again.",
    "Please book a table for four at the Italian place near the station.",
    "thanks, that worked",
    "The patient reports a dry cough and a mild fever since Tuesday.",
)

# Those of its model card, with the close varieties that py3langid tells from them.
_MULTILINGUAL = """
    ar ary arz bg bs ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv
    mk mn mr ms my nl nn no pl pt ro ru sk sl sq sr sv th tr uk ur vi wuu yue zh
"""
LANGUAGES = {ENGLISH_MODEL: ["en"], MULTILINGUAL_MODEL: _MULTILINGUAL.split()}
_FOREIGN_SHARE, _COMMON_SHARE = 0.02, 0.05
_MULTILINGUAL_VOCABULARY = 100_000  # tokens; a model of one language has 30,000 to 50,000
# For families whose files do not hold the prompt that their model cards ask for.
_PROMPTS = {r"\be5-(small|base|large)\b(?!-instruct)": "query: ", "nomic-embed": "classification: "}


def chosen_model(name: str, texts: Sequence[str]) -> str:
    """The model of that name; or for `AUTO`, the default that can read these texts."""
    if name != AUTO:
        return name
    is_foreign = sum(foreign_shares(texts, ["en"]).values()) >= _FOREIGN_SHARE
    return MULTILINGUAL_MODEL if is_foreign else ENGLISH_MODEL


def parts_of(name: str) -> list[str]:
    """`a+b` names two models, whose vectors are joined."""
    return [name] if Path(name).is_dir() else name.split("+")


def prompt_of(name: str, folder: Path | None) -> str:
    """What a model wants before each text that is to be classified. `folder` holds its files."""
    prompts = settings_in(folder, "config_sentence_transformers.json").get("prompts", {})
    declared = (prompt for use, prompt in prompts.items() if use.casefold() == "classification")
    known = (each for family, each in _PROMPTS.items() if re.search(family, Path(name).name))
    return next(declared, "") or next(known, "")


def languages_of(name: str, folders: Sequence[Path | None], texts: Sequence[str]) -> list[str]:
    """The languages that a model is trusted with: its own, and those that training tests it on.

    It is empty for a multilingual model whose languages are not known.
    """
    sizes = [settings_in(folder, "config.json").get("vocab_size") for folder in folders]
    if name in LANGUAGES:
        own = LANGUAGES[name]
    elif all(size and size < _MULTILINGUAL_VOCABULARY for size in sizes):
        own = ["en"]
    else:
        return []
    return own + [each for each, part in foreign_shares(texts, own).items() if part > _COMMON_SHARE]


def settings_in(folder: Path | None, name: str) -> Any:
    is_there = folder and (folder / name).is_file()
    return json.loads((folder / name).read_bytes()) if folder and is_there else {}
