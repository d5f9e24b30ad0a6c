import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel

from semiprior.models.kernel import KernelModel


@pytest.mark.parametrize("rows", [1, 2500])
def test_a_kernel_model_is_its_formula_however_many_rows(rows):
    random = torch.Generator().manual_seed(0)
    points, centres, coefficients, intercepts = (
        torch.randn(shape, generator=random, dtype=torch.float64)
        for shape in [(rows, 4), (1000, 4), (1000, 3), (3,)]
    )
    model = KernelModel(
        centres=centres, gamma=torch.tensor(0.5), coefficients=coefficients, intercepts=intercepts
    )
    expected = rbf_kernel(points, centres, gamma=0.5) @ coefficients.numpy() + intercepts.numpy()
    np.testing.assert_allclose(model(points), expected, atol=1e-8)
