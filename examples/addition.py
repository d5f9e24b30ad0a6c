"""Learning to read digits from the sums of three-digit numbers, with no digit ever labelled."""

import torch
from sklearn.datasets import load_digits
from torch import nn

import semiprior as sp

rules = sp.Rules.parse("""
    label a[0..2], b[0..2] in 0..9
    derived carry[0..3] in 0..1
    derived total[0..3] in 0..9
    carry[0] = 0
    for i in 0..2: a[i] + b[i] + carry[i] = total[i] + 10*carry[i + 1]
    total[3] = carry[3]
""")

torch.manual_seed(0)
pixels, digits = map(torch.tensor, load_digits(return_X_y=True))
pixels, places = pixels.float() / 16, 10 ** torch.arange(4)
drawn = torch.randint(1400, (2000, 6))  # the other images are for the test
totals = (digits[drawn].view(-1, 2, 3) * places[:3]).sum((1, 2))
known = torch.full((len(drawn), len(rules.names)), -1)
known[:, -4:] = totals[:, None] // places % 10

reader = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
model, prior = sp.Slots(reader, count=6), sp.RulePrior(rules)
optimiser = torch.optim.Adam(model.parameters(), 1e-2)
for batch in torch.randint(len(drawn), (400, 64)):
    loss = -prior.posterior(model(pixels[drawn[batch]])).log_prob(known[batch]).mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

right = (reader(pixels[1400:]).argmax(1) == digits[1400:]).float().mean().item()
print(f"{right:.1%} of new digits are read rightly.")
