"""Tables that would flatter a careless estimate, each with test rows like those met in use."""

import numpy as np
import pandas as pd

LABELLED, UNLABELLED, TESTED = 150, 450, 3000


def customers(random, rows):
    """No model passes about 72%."""
    table = pd.DataFrame(random.normal(size=(rows, 6))).add_prefix("x")
    return table.assign(y=(table.x0 + table.x1 / 2 + 1.3 * random.normal(size=rows) > 0) * 1.0)


def few_labels(table):
    return table.assign(y=table.y.where(table.index < LABELLED))


def moved(random, table, deviation):
    features = table.filter(like="x")
    return table.assign(**features + deviation * random.normal(size=features.shape))


def copies(random, train, test):
    return pd.concat([train, *[train[:LABELLED]] * 2]), test


def near_copies(random, train, test):
    return pd.concat([train, *(moved(random, train[:LABELLED], 0.02) for _ in range(2))]), test


def repeated_ids(random, train, test):
    """Three months of the same customers, whose features move too far to be near copies."""
    owners = train.assign(customer=[f"C{n:05d}" for n in random.permutation(len(train))])
    months = pd.concat([moved(random, owners, 0.3) for _ in range(3)])
    return months, moved(random, test, 0.3).assign(customer="new")


def sorted_id(random, train, test):
    ordered = train.sort_values("y", kind="stable")
    return ordered.assign(n=range(len(train))), test.assign(n=len(train) + np.arange(len(test)))


def near_leak(random, train, test):
    """A survey of nearly all who left, which current customers have not taken."""
    is_asked = (train.y == 1) & (random.random(len(train)) < 0.93)
    survey = np.where(is_asked, random.integers(1, 11, len(train)), np.nan)
    return train.assign(survey=survey), test.assign(survey=np.nan)


def natural_repeats(random, train, test):
    """Four yes/no columns, with a chance of its own for each of their 16 patterns."""
    chances = random.choice([0.15, 0.85], 16)

    def drawn(rows):
        bits = random.integers(0, 2, (rows, 4))
        y = random.random(rows) < chances[bits @ [1, 2, 4, 8]]
        return pd.DataFrame(bits).add_prefix("x").assign(y=y * 1.0)

    return few_labels(drawn(len(train))), drawn(len(test))


TRAPS = {
    each.__name__.replace("_", " "): each
    for each in (copies, near_copies, repeated_ids, sorted_id, near_leak, natural_repeats)
}


def trap(name, seed):
    """The training table and the test table, each with its labels in `y`."""
    random = np.random.default_rng(seed)
    train, test = few_labels(customers(random, LABELLED + UNLABELLED)), customers(random, TESTED)
    return TRAPS[name](random, train, test)
