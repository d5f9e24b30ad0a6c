"""Tables whose rows are pairs of entities."""

import numpy as np
import pandas as pd
import pytest
import torch

import semiprior as sp
from semiprior.learners.factorisation import Factorisation
from semiprior.training.run import Run
from tests.datasets import read
from tests.export.runtime import assert_same


def purchases(customers=110, products=20, rows=1200):
    """A customer buys the products of their own kind, so neither column tells anything alone."""
    cells = np.random.default_rng(0).permutation(customers * products)[:rows]
    who, what = np.divmod(cells, products)
    table = pd.DataFrame({"customer": [f"c{n}" for n in who], "product": [f"p{n}" for n in what]})
    return table, (who % 2 == what % 2).astype(int)


TABLE, BOUGHT = purchases()
WHO, WHAT = (TABLE[name].str[1:].astype(int) for name in TABLE)
PRICE = np.random.default_rng(1).normal(size=len(TABLE))


@pytest.mark.parametrize(
    ("columns", "sets"),
    [
        ({**TABLE}, 2),
        ({**TABLE, "price": PRICE}, 2),
        ({"user_id": WHO, "item_id": WHAT, "price": PRICE}, 2),
        ({"subject": TABLE.customer, "object": "c" + WHAT.astype(str), "price": PRICE}, 1),
        ({"billed in": TABLE["product"], "sent to": TABLE["product"].where(PRICE < 1, "p0")}, 0),
        ({"head": WHO, "tail": WHAT}, 1),
        ({"patient_id": WHO, "week": WHAT, "price": PRICE}, 0),
        ({"patient_id": WHO, "visit_no": WHAT, "price": PRICE}, 0),
        ({"patient_id": WHO, "town": "t" + (WHO % 20).astype(str)}, 0),
    ],
)
def test_a_pair_of_columns_names_entities_and_a_patients_visits_do_not(columns, sets):
    encoder = read(pd.DataFrame(columns), BOUGHT)[1].encoder
    assert len({each.entities for each in encoder.pair}) == sets
    assert ("patient_id" in encoder.ids) == ("patient_id" in columns)


def test_a_label_of_the_customers_own_is_scored_on_new_customers():
    assert read(TABLE, BOUGHT)[0].groups is None
    groups = read(TABLE, (WHO % 2).to_numpy())[0].groups
    assert len(groups.unique()) == WHO.nunique()


def test_a_name_is_one_entity_in_both_columns():
    table = pd.DataFrame({"subject": TABLE.customer, "object": "c" + WHAT.astype(str)})
    data, schema = read(table, BOUGHT)
    index, rows = data.x.entities, data.x.for_models(torch.arange(len(data)))
    numbers = index.entities[(rows @ index.numbering).long()].flatten().tolist()
    names = table[["object", "subject"]].iloc[schema.row_summary.used].to_numpy().ravel()
    assert len({*zip(names, numbers, strict=True)}) == len({*names}) == len({*numbers})


@pytest.mark.slow
def test_a_third_column_can_name_the_relation():
    is_opposite = PRICE > 0.5
    table, truth = TABLE.assign(asks=np.where(is_opposite, "avoids", "buys")), BOUGHT ^ is_opposite
    data, _ = read(table, np.where(table.index < 1000, truth, -1))
    logits = Factorisation().fit(data, Run(0))(data.x.for_models(data.blank))
    predicted = data.space.posterior(logits).mode[:, 0].numpy()
    assert (predicted == truth[1000:]).mean() > 0.9


@pytest.mark.slow
def test_a_customer_with_no_labelled_row_gets_about_even_odds():
    data, _ = read(TABLE, np.where(WHO < 100, BOUGHT, -1))
    logits = Factorisation().fit(data, Run(0))(data.x.for_models(data.blank))
    assert data.space.targets(data.belief(logits, data.blank)).amax(1).mean() < 0.75


@pytest.mark.slow
def test_the_default_fit_completes_the_table_and_is_saved_exported_and_explained(run):
    table, truth = TABLE.assign(price=PRICE), np.where(BOUGHT, "bought", "passed")
    table[:1000].assign(did=truth[:1000]).to_csv("t.csv", index=False)
    run("fit t.csv --labels did --steps 40 --out m")
    model, new = sp.load("m"), table[1000:]
    assert next(iter(model.verdict_.chosen)) == "factorisation"
    assert (np.ravel(model.predict(new)) == truth[1000:]).mean() > 0.95

    run("export m --out m.onnx")
    assert_same("m.onnx", model, new.replace("c54", "nobody"))
    effects = model.explain(new[:5]).abs().mean()
    assert effects["price"] < effects[["customer", "product"]].min() / 3
