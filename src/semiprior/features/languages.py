"""Language identification, by py3langid (Lui and Baldwin, 2012)."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from semiprior.errors import needs_extra

# A text is foreign if another language is so many times likelier. In five English tasks, slang
# and names pass that in under 0.3% of the texts.
ODDS = 20.0
ODDS_IF_SHORT, FEWEST_WORDS = 150.0, 4  # two or three words in ASCII are easily mistaken
MOST_CHARACTERS, _MOST_TEXTS = 300, 2000


def are_foreign(texts: Sequence[str], languages: Collection[str]) -> np.ndarray:
    """For each text, whether it is plainly in none of these languages, as emoji alone are."""
    return np.array([bool(_foreign_language(text, languages)) for text in texts], bool)


def foreign_shares(texts: Sequence[str], languages: Collection[str]) -> dict[str, float]:
    """The other languages that some of the texts are plainly in, each with its share."""
    some = (*filter(_has_words, texts[:: 1 + len(texts) // _MOST_TEXTS]),)
    return _shares(some, frozenset(languages))


@lru_cache(maxsize=1)  # a fit asks twice: to choose its model, and to say what that reads
def _shares(some: tuple[str, ...], languages: frozenset[str]) -> dict[str, float]:
    counts = Counter(filter(None, (_foreign_language(text, languages) for text in some)))
    return {language: count / len(some) for language, count in counts.items()}


def _foreign_language(text: str, languages: Collection[str]) -> str:
    if not _has_words(text):
        return "signs" if text else ""
    ranked = identifier().rank(text[:MOST_CHARACTERS])
    best, chance = ranked[0]
    ours = next(chance for language, chance in ranked if language in languages)
    is_short = text.isascii() and len(text.split()) < FEWEST_WORDS
    return best if chance > (ODDS_IF_SHORT if is_short else ODDS) * ours else ""


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


@cache
def identifier() -> Any:
    with needs_extra("text", "A pretrained model of text"):
        from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
