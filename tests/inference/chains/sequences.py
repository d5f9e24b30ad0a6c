"""Answers for chains that owe nothing to the library: by listing, and by a plain recursion."""

import itertools
import re

import torch

import semiprior as sp

TAGS = {
    "BIO": ["O", "B-a", "I-a", "B-b", "I-b"],
    "BIOES": ["O", "B-a", "I-a", "E-a", "S-a", "B-b", "E-b"],
    "BILOU": ["B-a", "I-a", "L-a", "U-a", "O", "U-b"],
    "pairs": ["x", "y", "z"],
    "free": ["x", "y", "z"],
}
LENGTHS = [4, 0, 1, 3, 2, 4]
PAIRS = [("x", "y"), ("y", "z"), ("z", "x"), ("y", "y"), (None, "x"), ("z", None)]
# Whole sequences, with a space after each tag.
GRAMMARS = {
    "BIO": r"(O |B-(\w) (I-\2 )*)*",
    "BIOES": r"(O |S-\w |B-(\w) (I-\2 )*E-\2 )*",
    "BILOU": r"(O |U-\w |B-(\w) (I-\2 )*L-\2 )*",
    "pairs": r"(x (y )+z )*",
    "free": r".*",
}


def chain_of(kind, scale=1.0):
    """In float64, with random transitions."""
    options = {"pairs": {"allowed": PAIRS}, "free": {}}.get(kind, {"scheme": kind})
    return randomised(sp.Chain(TAGS[kind], **options), scale)


def randomised(chain, scale=1.0):
    generator = torch.Generator().manual_seed(1)
    for parameter in chain.double().parameters():
        parameter.data = scale * torch.randn(parameter.shape, generator=generator).double()
    return chain


def emissions_for(chain, scale=1.0, dtype=torch.float64):
    """Some are −∞, and the padding holds the worst that it can."""
    generator = torch.Generator().manual_seed(0)
    shape = (len(LENGTHS), max(LENGTHS), len(chain.tags))
    emissions = scale * torch.randn(shape, generator=generator, dtype=dtype)
    emissions[3:][torch.rand(shape, generator=generator)[3:] < 0.15] = -torch.inf
    for row, length in enumerate(LENGTHS):
        emissions[row, length:] = [torch.nan, torch.inf, -torch.inf][row % 3]
    return emissions.requires_grad_()


def gradients(values, chain, emissions, **options):
    weights = torch.rand(values.shape, generator=torch.Generator().manual_seed(2)).to(values)
    total = torch.where(values.isneginf(), 0, weights * values).sum()
    sources = [emissions, *chain.parameters()]
    return torch.autograd.grad(total, sources, retain_graph=True, materialize_grads=True, **options)


def listed(kind, chain, emissions, known=()):
    """One row's sequences that can occur and agree with `known`, and their scores."""
    length, count = emissions.shape
    sequences = [
        sequence
        for sequence in itertools.product(range(count), repeat=length)
        if re.fullmatch(GRAMMARS[kind], "".join(f"{TAGS[kind][tag]} " for tag in sequence))
        and all(given in (-1, tag) for given, tag in zip(known, sequence, strict=False))
    ]
    tags = torch.tensor(sequences, dtype=torch.long).reshape(len(sequences), length)
    scores = emissions.double()[torch.arange(length), tags].sum(1)
    scores = scores + chain.transitions[tags[:, :-1], tags[:, 1:]].sum(1)
    scores = scores + chain.start_transitions[tags[:, :1]].sum(1)
    scores = scores + chain.end_transitions[tags[:, -1:]].sum(1)
    return tags[scores > -torch.inf], scores[scores > -torch.inf]


def recursion(chain, emissions, reduce=torch.logsumexp):
    """One row's log-partition, or its best score, where every transition is allowed."""
    prefix = chain.start_transitions + emissions[0]
    for scores in emissions[1:]:
        prefix = reduce(prefix.unsqueeze(1) + chain.transitions, 0) + scores
    return reduce(prefix + chain.end_transitions, 0)
