"""Tasks of text with unequal classes, a catch-all, tone, and another language."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

TRAINING_ROWS, TEST_ROWS = 2000, 700
# Drawn from one domain of `intents`: the share of rows from the others, and the power by which the
# classes' sizes fall.
DRAWN = {
    "cars": ("auto_and_commute", 0.5, 0.6),
    "home": ("home", 0.15, 0.3),
    "work": ("work", 0, 1.0),
    "meta": ("meta", 0, 0.0),
    "cards": ("credit_cards", 0.03, 0.75),
    "travel": ("travel", 0.33, 0.75),
    "kitchen": ("kitchen_and_dining", 0, 1.0),
    "utility": ("utility", 0.6, 0.3),
    "small talk": ("small_talk", 0.25, 0.5),
}
TUNED = ("skewed", "helpdesk", "films", "emotions", "news", "banking", "sms", "domains")
TUNED += tuple(DRAWN)[:5]
SET_ASIDE = ("travel", "kitchen", "utility", "small talk", "questions")
SET_ASIDE += ("travel in German", "kitchen in German")
TRANSLATOR = "google-t5/t5-small"


@dataclass(frozen=True)
class Task:
    """Both tables have the columns `text` and `label`, which is the label's title."""

    train: pd.DataFrame
    test: pd.DataFrame

    @property
    def label(self):
        return self.train.columns[-1]

    @property
    def values(self):
        return sorted({*self.train[self.label], *self.test[self.label]})

    @property
    def names(self):
        return [re.sub(r"[\W_]+", " ", value).strip().lower() for value in self.values]

    @property
    def rules_text(self):
        values = ", ".join(f'"{value}"' for value in self.values)
        return f"label {self.label} in {{{values}}}\ninput text text\n"

    @property
    def true_shares(self):
        shares = self.train[self.label].value_counts(normalize=True)
        return "".join(f'expect {100 * x:.2f}%: {self.label} = "{k}"\n' for k, x in shares.items())

    def few_labels(self, count, seed):
        kept = np.random.RandomState(seed).permutation(len(self.train))[:count]
        return self.train[self.label].astype(object).where(self.train.index.isin(kept), None)


@functools.cache
def load(folder, name):
    if name.endswith(" in German"):
        task = load(folder, name.removesuffix(" in German"))
        return Task(*(each.assign(text=_in_german(each.text)) for each in (task.train, task.test)))
    source = "intents" if name in (*DRAWN, "domains") else name
    parts = [pd.read_parquet(Path(folder) / source / f"{x}.parquet") for x in ("train", "test")]
    if name in DRAWN:
        parts = [_drawn(each, *DRAWN[name]) for each in parts]
    columns = [0, 1 if name == "domains" else -1]
    return Task(parts[0].iloc[:TRAINING_ROWS, columns], parts[1].iloc[:TEST_ROWS, columns])


def _drawn(table, domain, other, power):
    own = table[table.domain == domain]
    names = np.random.RandomState(0).permutation(sorted(own.intent.unique()))
    sizes = (own.intent == names[0]).sum() * np.arange(1.0, len(names) + 1) ** -power
    parts = [own[own.intent == x].head(max(2, round(n))) for x, n in zip(names, sizes, strict=True)]
    count = round(sum(map(len, parts)) * other / (1 - other))
    parts.append(table[table.domain != domain].sample(count, random_state=0).assign(intent="other"))
    return pd.concat(parts).sample(frac=1, random_state=0).reset_index(drop=True)


def _in_german(texts):
    """Machine-translated, and often badly. The classes keep their English names."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(TRANSLATOR)
    model, found = AutoModelForSeq2SeqLM.from_pretrained(TRANSLATOR), []
    for start in range(0, len(texts), 64):
        prompts = [f"translate English to German: {x}" for x in texts[start : start + 64]]
        tokens = model.generate(
            **tokenizer(prompts, padding=True, return_tensors="pt"), max_new_tokens=40, num_beams=1
        )
        found += tokenizer.batch_decode(tokens, skip_special_tokens=True)
    return found


def with_two_messages(table, seed):
    """A fifth of the rows get a second message. There is a yes/no column for each named class."""
    random, label = np.random.RandomState(seed), table.columns[-1]
    flags = pd.get_dummies(table[label]).drop(columns="other")
    others, is_double = random.permutation(len(table)), random.rand(len(table)) < 0.2
    texts = table.text.where(~is_double, table.text + ". " + table.text.to_numpy()[others])
    return texts.to_frame(), flags | (flags.to_numpy()[others] & is_double[:, None])
