"""Random rule files, each with its meaning as plain Python, and answers by brute force."""

import itertools
import operator
import random
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch

import semiprior as sp
from semiprior.circuits.choosing import compile_theory
from semiprior.circuits.compiled import Listing
from semiprior.circuits.compiler.attempts import Compiler
from semiprior.circuits.compiler.child import Child
from semiprior.logic.core.truth import list_valid

YES_NO = (False, True)
RELATIONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
CONNECTIVES = {
    "and": lambda a, b: a and b,
    "or": lambda a, b: a or b,
    "->": lambda a, b: not a or b,
    "<->": operator.eq,
}
DOMAINS = [YES_NO, YES_NO, YES_NO, (0, 1, 2), (-1, 2, 3, 5, 6), ("red", "green", "sky blue"), (4,)]


class Writer:
    """Draws formulas as (text, function of a row), and notes the columns that they mention."""

    def __init__(self, rng, domains):
        self.rng, self.domains, self.mentioned = rng, domains, set()
        self.integers = [name for name, values in domains.items() if type(values[0]) is int]

    def pick(self, names):
        name = self.rng.choice(list(names))
        self.mentioned.add(name)
        return name

    def atom(self):
        name = self.pick(self.domains)
        values = self.domains[name]
        if values == YES_NO:
            return name, lambda row: row[name]
        chosen = self.rng.sample(values, self.rng.randint(1, min(2, len(values))))
        if len(chosen) == 2:
            return f"{name} in {spelt(chosen)}", lambda row: row[name] in chosen
        sign = self.rng.choice(list(RELATIONS)[: 6 if name in self.integers else 2])
        text = f"{name} {sign} {spelt(chosen)[1:-1]}"
        return text, lambda row: RELATIONS[sign](row[name], chosen[0])

    def number(self, depth):
        if self.integers and self.rng.random() < 0.5:
            name, factor = self.pick(self.integers), self.rng.choice([1, 1, 2, -3])
            return f"{factor}*{name}", lambda row: factor * row[name]
        texts, parts = self.several(depth)
        return f"count({texts})", lambda row: sum(part(row) for part in parts)

    def several(self, depth):
        texts, parts = zip(
            *(self.formula(depth) for _ in range(self.rng.randint(1, 3))), strict=True
        )
        return ", ".join(texts), parts

    def formula(self, depth):
        kind = self.rng.choice(["not", "pair", "pair", "pair", "sum", "any", "distinct", "atom"])
        if depth == 0 or kind == "atom" or (kind == "distinct" and not self.integers):
            return self.atom()
        if kind == "not":
            text, part = self.formula(depth - 1)
            return f"not ({text})", lambda row: not part(row)
        if kind == "pair":
            sign = self.rng.choice(list(CONNECTIVES))
            (left, first), (right, second) = self.formula(depth - 1), self.formula(depth - 1)
            return f"({left}) {sign} ({right})", lambda r: CONNECTIVES[sign](first(r), second(r))
        if kind == "sum":
            sign, bound = self.rng.choice(list(RELATIONS)), self.rng.randint(-1, 3)
            (left, first), (right, second) = self.number(depth - 1), self.number(0)
            text = f"{left} {sign} {bound} - {right}"
            return text, lambda row: RELATIONS[sign](first(row), bound - second(row))
        if kind == "distinct":
            names = [self.pick(self.integers), self.pick(self.integers)]
            text = f"distinct({names[0]}, {names[1]} + 1)"
            return text, lambda row: row[names[0]] != row[names[1]] + 1
        function, (texts, parts) = self.rng.choice([any, all]), self.several(depth - 1)
        return f"{function.__name__}({texts})", lambda row: function(part(row) for part in parts)


def spelt(values):
    return "{" + ", ".join(f'"{v}"' if isinstance(v, str) else str(v) for v in values) + "}"


@dataclass
class Case:
    text: str
    domains: dict
    inputs: set
    rules: list  # of (function, the inputs it mentions, the weight of breaking it)

    @cached_property
    def table(self):
        """Every assignment, with −1 for an empty input, and its weight: 0 if it is invalid."""
        ranges = [range(-(name in self.inputs), len(v)) for name, v in self.domains.items()]
        assignments = list(itertools.product(*ranges))
        weights = np.ones(len(assignments))
        for position, states in enumerate(assignments):
            pairs = zip(self.domains.items(), states, strict=True)
            row = {name: values[state] for (name, values), state in pairs if state >= 0}
            for holds, mentioned, weight in self.rules:
                if mentioned <= row.keys() and not holds(row):
                    weights[position] *= weight
        return torch.tensor(assignments), torch.tensor(weights)

    @property
    def count(self):
        assignments, weights = self.table
        return int(((weights > 0) & (assignments >= 0).all(1)).sum())

    @cached_property
    def is_input(self):
        return torch.tensor([name in self.inputs for name in self.domains])

    def labels(self):
        """Each label's column, values, and logits."""
        start = 0
        for column, (name, values) in enumerate(self.domains.items()):
            if name not in self.inputs:
                width = 1 if values == YES_NO else len(values)
                yield column, values, slice(start, start + width)
                start += width

    @cached_property
    def vectors(self):
        """Every assignment as a 0/1 vector with the layout of the logits."""
        states = self.table[0]
        parts = [
            states[:, [column]] == (1 if values == YES_NO else torch.arange(len(values)))
            for column, values, _ in self.labels()
        ]
        return torch.cat(parts, 1).double()

    def log_thetas(self, logits):
        """log θ of each label's value, shaped (rows, assignments, labels)."""
        parts = []
        for column, values, span in self.labels():
            own = logits[:, span]
            own = torch.cat([torch.zeros_like(own), own], 1) if values == YES_NO else own
            parts.append(own.log_softmax(1)[:, self.table[0][:, column]])
        return torch.stack(parts, -1)

    def log_weights(self, known, *, labels=False):
        """(rows, assignments): −∞ where one is invalid or differs from the inputs or labels."""
        assignments, weights = self.table
        binds = self.is_input | ((known >= 0) & labels)
        agrees = ((assignments == known[:, None]) | ~binds[:, None]).all(-1)
        return (weights * agrees).log()

    def scores(self, logits, known, *, labels=False):
        return logits @ self.vectors.T + self.log_weights(known, labels=labels)

    def positions(self, assignments):
        return (assignments[..., None, :] == self.table[0]).all(-1).long().argmax(-1)

    def draw_rows(self, seed, rows, scale, dtype=torch.float64):
        """Logits, and assignments with about half of the labels known."""
        generator = torch.Generator().manual_seed(seed)
        uniform = torch.rand(rows, self.vectors.shape[1], generator=generator, dtype=dtype)
        picks = torch.randint(len(self.vectors), (rows,), generator=generator)
        known = self.table[0][picks]
        hidden = (torch.rand(known.shape, generator=generator) < 0.5) & ~self.is_input
        return ((2 * uniform - 1) * scale).requires_grad_(), known.masked_fill(hidden, -1)


@cache
def random_case(seed):
    rng = random.Random(seed)
    domains = {f"c{position}": rng.choice(DOMAINS) for position in range(rng.randint(2, 5))}
    inputs = {name for name in list(domains)[1:] if rng.random() < 0.25}
    lines = [
        f"{'input' if name in inputs else 'label'} {name}"
        + ("" if values == YES_NO else f" in {spelt(values)}")
        for name, values in domains.items()
    ]
    rules = []
    for _ in range(rng.randint(1, 4)):
        writer = Writer(rng, domains)
        text, holds = writer.formula(rng.randint(1, 3))
        belief = rng.choice([None, None, None, 0.9, 0.3])
        lines.append(f"soft {belief}: {text}" if belief else text)
        rules.append((holds, writer.mentioned & inputs, (1 - belief) / belief if belief else 0))
    return Case("\n".join(lines), domains, inputs, rules)


def satisfiable_case(seed):
    return next(c for extra in itertools.count() if (c := random_case(f"{seed}.{extra}")).count)


@cache
def evaluated_by(text, evaluator):
    """The rules, with this evaluator in place of the one that they would choose."""
    rules = sp.Rules.parse(text)
    if evaluator == "listed":
        rules._compiled = Listing(list_valid(rules.theory))
    elif evaluator == "circuit":
        rules._compiled = compile_theory(rules.theory, rules.budget)
    else:
        with Child(rules.budget) as child:
            compiler = Compiler(rules.theory, rules.budget, child)
            rules._compiled = compiler.in_blocks(rules.theory.constraints, [])
    assert rules.evaluator == evaluator
    return rules


def log_sum(scores):
    """logsumexp over the last axis, with zero gradient where there is nothing to sum."""
    empty = scores.isneginf().all(-1)
    return scores.masked_fill(empty[..., None], 0).logsumexp(-1).masked_fill(empty, -torch.inf)


def with_gradient(values, logits):
    """The values, and the gradient of a fixed mixture of them."""
    mixture = torch.linspace(1, 2, values.numel(), dtype=values.dtype).reshape(values.shape)
    return values, torch.autograd.grad(values, logits, mixture)[0]
