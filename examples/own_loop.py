"""The recipe in a PyTorch loop of your own: handwritten digits from 50 labels.

python examples/own_loop.py
"""

import torch
from sklearn.datasets import load_digits
from torch import nn

import semiprior as sp

STEPS, WARM_UP, REFRESH = 500, 50, 25

rules = sp.Rules.parse("label digit in 0..9\nlabel even\neven <-> digit in {0, 2, 4, 6, 8}")
images, digits = map(torch.tensor, load_digits(return_X_y=True))
features = (images.float() - 5) / 6
truth = torch.stack([digits, 1 - digits % 2], dim=1)
known = truth.clone()
known[50:] = -1


def train(weight):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, rules.width))
    optimiser = torch.optim.AdamW(network.parameters(), lr=3e-3)
    prior, targets_from = sp.TargetPrior(rules), sp.SoftTargets(rules, known, features)
    for step in range(STEPS):
        rows = torch.cat([torch.arange(50), torch.randint(50, len(features), (256,))])
        logits = network(features[rows] + 0.4 * torch.randn(len(rows), 64))
        loss = -prior.posterior(logits[:50]).log_prob(known[:50]).mean()
        if step >= WARM_UP:
            if step % REFRESH == 0:
                targets = targets_from(network(features))
            rising = weight * step / STEPS
            loss -= rising * prior.log_prob(logits[50:], targets=targets[rows[50:]]).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return (prior.posterior(network(features[50:])).mode == truth[50:]).all(1).float().mean()


if __name__ == "__main__":
    alone, helped = train(weight=0), train(weight=2)
    print(f"Right without the unlabelled rows: {alone:.1%}. With them: {helped:.1%}.")
