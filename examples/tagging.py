"""Tagging places and dishes in made-up orders, from 12 tagged sentences and 600 untagged ones.

python examples/tagging.py
"""

import random

import torch
from torch import nn
from torch.nn.functional import one_hot, pad
from torch.nn.utils.rnn import pad_sequence

import semiprior as sp

TAGGED, UNTAGGED, TESTED = 12, 600, 300
STEPS, WARM_UP, REFRESH = 200, 40, 20
TAGS = ["O", "B-place", "I-place", "B-dish", "I-dish"]
FORMS = [
    "i want dish in place",
    "is there dish near place tonight",
    "bring some dish to place please",
    "in place i want some dish please",
    "dish tonight",
    "place please",
]
SPANS = {
    "place": "soho,camden,chelsea,brixton,hackney,covent garden,kings cross,notting hill,bow,kew",
    "dish": "pizza,sushi,ramen,tacos,curry,pad thai,dim sum,fish and chips,pho,paella",
}


def made_up_sentence(generator):
    words, tags = [], []
    for part in generator.choice(FORMS).split():
        span = generator.choice(SPANS[part].split(",")).split() if part in SPANS else [part]
        words += span
        tags += [f"B-{part}", *[f"I-{part}"] * (len(span) - 1)] if part in SPANS else ["O"]
    return words, tags


def features_of(sentences):
    """Each word, the one before and the one after. A pretrained encoder's vectors go here."""
    vocabulary = sorted({word for words in sentences for word in words})
    numbers = [torch.tensor([vocabulary.index(word) for word in words]) for words in sentences]
    own = pad_sequence([one_hot(each, len(vocabulary)) for each in numbers], batch_first=True)
    return torch.cat([2 * own, pad(own, (0, 0, 1, -1)), pad(own, (0, 0, -1, 1))], 2).float()


generator = random.Random(0)
made_up = [made_up_sentence(generator) for _ in range(TAGGED + UNTAGGED + TESTED)]
sentences, truth = zip(*made_up, strict=True)
features, lengths = features_of(sentences), torch.tensor([len(words) for words in sentences])
tagged, seen, tested = slice(TAGGED), slice(-TESTED), slice(-TESTED, None)


def train(weight):
    torch.manual_seed(0)
    network, chain = nn.Linear(features.shape[2], len(TAGS)), sp.Chain(TAGS, scheme="BIO")
    optimiser = torch.optim.AdamW([*network.parameters(), *chain.parameters()], lr=0.03)

    def posterior_of(rows):
        return chain.posterior(network(features[rows]), lengths[rows])

    known = chain.encode(truth)[seen]
    known[TAGGED:] = -1
    prior, targets_from = sp.TargetPrior(), sp.SoftTargets(chain, known, features[seen])
    for step in range(STEPS):
        loss = -posterior_of(tagged).log_prob(known[tagged]).mean()
        if weight and step >= WARM_UP:
            if step % REFRESH == 0:
                targets = targets_from(posterior_of(seen))
            rows = torch.randint(TAGGED, TAGGED + UNTAGGED, (32,))
            loss -= weight * prior.log_prob(posterior_of(rows), targets=targets[rows]).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    found = chain.decode(posterior_of(tested).mode)
    return sum(ours == tags for ours, tags in zip(found, truth[tested], strict=True)) / TESTED


if __name__ == "__main__":
    alone, helped = train(weight=0), train(weight=1)
    print(f"New sentences wholly right: {alone:.1%}. With the untagged ones: {helped:.1%}.")
