import numpy as np
import pytest

from tests.customers import customers, quickly_fitted


@pytest.fixture(scope="session")
def model():
    train = customers(2000)
    return quickly_fitted(train, np.where(train.age > 55, "old", "young"), steps=50)
