"""Running an exported model in onnxruntime, as the manual says to."""

import numpy as np
import onnxruntime

import semiprior as sp


def _cells(given, table):
    name, _, part = (given.name, "", "") if given.name in table else given.name.rpartition(" ")
    if given.type == "tensor(double)":
        return table[name].astype(object).replace({"yes": 1, "no": 0}).to_numpy(np.float64)
    texts = table[name].astype(object).fillna("").map(str)
    if given.type == "tensor(float)":
        return sp.text_vectors(texts)
    if part != "terms":
        return texts.to_numpy(object)
    terms = [*map(sp.text_terms, texts)]
    width = max(1, *map(len, terms))
    return np.array([each + [""] * (width - len(each)) for each in terms], object)


def in_onnxruntime(path, table):
    session = onnxruntime.InferenceSession(path)
    feed = {each.name: _cells(each, table) for each in session.get_inputs()}
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def assert_same(path, model, table):
    outputs, predictions = in_onnxruntime(path, table), model.predictions(table)
    for name, column in predictions.labels.items():
        assert outputs[name].astype(column.to_numpy().dtype).tolist() == column.tolist()
    np.testing.assert_allclose(outputs["confidence"], predictions.confidence, atol=1e-4)
    return outputs
