"""Draw the paper's Figures 3 to 5 from the priors themselves. It needs matplotlib.

python examples/figures.py FOLDER
"""

import argparse
import itertools
from pathlib import Path

import torch
from matplotlib.figure import Figure

import semiprior as sp

THETA = torch.linspace(0.001, 0.999, 999, dtype=torch.float64)


def two_gaussians():
    figure = Figure((9, 4.5), layout="constrained")
    x = torch.linspace(-5, 5, 400)
    for (above, below), gap in zip(
        figure.subplots(2, 3, sharey="row").T, (0.5, 1.5, 3), strict=True
    ):
        for mean in (-gap / 2, gap / 2):
            above.plot(x, torch.distributions.Normal(mean, 1).log_prob(x).exp() / 2)
        above.set(title=f"means {gap}σ apart", xlabel="x", ylabel="π p(x | y)")
        prior = sp.GaussianMixturePrior((-gap / 2, gap / 2), std=1)
        below.plot(THETA, prior.log_prob(THETA.logit()[:, None]).exp(), color="black")
        below.set(xlabel="θ₁", ylabel="p(θ)", ylim=(0, 4))
    return figure


def relaxations():
    figure = Figure((9, 5.2), layout="constrained")
    priors = {
        "entropy minimisation (Eq. 2)": sp.EntropyPrior(),
        "mutual exclusivity (Eq. 3)": sp.ExclusionPrior(),
        "pseudo-labelling (Eq. 4)": sp.PseudoLabelPrior(),
    }
    counts = torch.tensor([(a, b, 60 - a - b) for a in range(61) for b in range(61 - a)])
    simplex = (counts / 60).clamp(min=1e-6)
    for (above, below), (title, prior) in zip(figure.subplots(2, 3).T, priors.items(), strict=True):
        above.plot(THETA, prior.log_prob(torch.stack([1 - THETA, THETA], 1).log()).exp())
        above.set(title=title, xlabel="θ₁, of two classes", ylabel="p̂(θ)", ylim=(0, 1.05))
        corners = (counts[:, 1] + counts[:, 2] / 2, counts[:, 2])
        density = prior.log_prob(simplex.log()).exp().clamp(max=1)
        shades = below.tricontourf(*corners, density, levels=torch.linspace(0.3, 1, 15))
        below.set(title="three classes", aspect=3**0.5 / 2)
        below.axis("off")
    figure.colorbar(shades, ax=below, label="p̂(θ)", format="%.1f")
    return figure


def rules_and_support():
    lines = ["legs -> not fins", "wings -> legs"]
    rules = sp.Rules.parse("\n".join(["label legs, fins, wings", *lines]))
    vertices = torch.tensor(list(itertools.product([0, 1], repeat=3)))
    valid = torch.from_numpy(rules.holds(rules.decode(vertices)))
    grid = torch.cartesian_prod(*[torch.linspace(0.001, 0.999, 8)] * 3)
    panels = {
        "plausible θ: the vertices": (vertices, torch.ones(8), 120),
        "valid θ: " + "; ".join(lines): (vertices[valid], torch.ones(int(valid.sum())), 120),
        "the relaxation q_g(θ)": (grid, sp.RulePrior(rules).log_prob(grid.logit()).exp(), 25),
    }
    figure = Figure((11, 3.8), layout="constrained")
    cubes = figure.subplots(1, 3, subplot_kw={"projection": "3d"})
    for cube, (title, (points, values, size)) in zip(cubes, panels.items(), strict=True):
        for one, other in itertools.combinations(vertices, 2):
            if (one != other).sum() == 1:
                cube.plot(*torch.stack([one, other]).T, color="grey", linewidth=0.7)
        dots = cube.scatter(*points.T, c=values, s=size, vmin=0, vmax=1, depthshade=False)
        cube.set(title=title, xlabel="legs", ylabel="fins", zlabel="wings")
        cube.set(xticks=[0, 1], yticks=[0, 1], zticks=[0, 1])
    figure.colorbar(dots, ax=cubes, shrink=0.7, pad=0.05)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for number, draw in [(3, two_gaussians), (4, relaxations), (5, rules_and_support)]:
        draw().savefig(folder / f"figure-{number}.png", dpi=90)
