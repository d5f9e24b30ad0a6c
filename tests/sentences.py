"""Made-up food orders with their tags, and a text model for them."""

import random

import pandas as pd
import torch

FORMS = ["i want dish in place", "bring dish to place", "dish tonight", "is place open"]
SPANS = {"place": ["soho", "kew", "kings cross"], "dish": ["pizza", "pho", "pad thai"]}


def order(generator):
    words, tags = [], []
    for part in generator.choice(FORMS).split():
        span = generator.choice(SPANS.get(part, [part])).split()
        words += span
        tags += [f"B-{part}", *[f"I-{part}"] * (len(span) - 1)] if part in SPANS else ["O"]
    return " ".join(words), " ".join(tags)


def tagged_orders(count):
    generator = random.Random(0)
    return pd.DataFrame([order(generator) for _ in range(count)], columns=["text", "tags"])


def write_bert(folder):
    """A tiny text model whose weights follow a formula, so that stored models can rely on it."""
    import transformers  # slow to load

    known = " ".join([*FORMS, *SPANS["place"], *SPANS["dish"]]).split()
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(known))]
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 24}
    model = transformers.BertModel(
        transformers.BertConfig(
            vocab_size=len(words), num_hidden_layers=1, num_attention_heads=1, **sizes
        )
    )
    for name, parameter in model.named_parameters():
        waves = (torch.arange(parameter.numel(), dtype=torch.float64) ** 2).sin()
        if "LayerNorm" not in name:
            parameter.data = waves.view_as(parameter).float() * (1 if "word" in name else 0.05)
    model.save_pretrained(folder)
    vocabulary = {word: at for at, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary, model_max_length=24).save_pretrained(folder)
    return str(folder)
