"""Learning what each kind of road costs, from nothing but the routes that drivers took."""

import networkx as nx
import pandas as pd
import torch
from torch import nn

import semiprior as sp

town = nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4))
rules = sp.Rules.from_graph(town)  # a label for each road, and the inputs `start` and `end`

# On each trip, every road is of one of five kinds, and the driver takes the cheapest route.
torch.manual_seed(0)
kinds, costs = torch.randint(5, (400, rules.width)), torch.tensor([1.0, 1.7, 2.9, 4.3, 9.1])
costs_on_trips = costs[kinds] + 0.01 * torch.rand(kinds.shape)
trips = []
for (start, end), own in zip(torch.randint(16, (400, 2)).tolist(), costs_on_trips, strict=True):
    nx.set_edge_attributes(town, dict(zip(town.edges, own.tolist(), strict=True)), "weight")
    route = nx.path_graph(nx.dijkstra_path(town, start, end))
    trips.append([route.has_edge(*road) for road in town.edges] + [start, end])
known = torch.tensor(rules.encode(pd.DataFrame(trips, columns=rules.names)))
train, test = slice(300), slice(300, None)

model, prior = nn.Sequential(nn.Embedding(5, 1), nn.Flatten()), sp.RulePrior(rules)


def share_of_routes_right():
    routes = prior.posterior(model(kinds[test]), known[test]).mode  # it reads only the inputs
    return (routes == known[test]).all(dim=1).float().mean().item()


before = share_of_routes_right()
optimiser = torch.optim.Adam(model.parameters(), 0.2)
for _ in range(100):
    loss = -prior.posterior(model(kinds[train]), known[train]).log_prob(known[train]).mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

after = share_of_routes_right()
print(f"{after:.0%} of new routes are predicted exactly, against {before:.0%} before training.")
