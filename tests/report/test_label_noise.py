import pytest
import torch

import semiprior as sp
from semiprior.inference.listed import label_space
from semiprior.report.label_noise import doubted_labels


@pytest.mark.parametrize("wrong", [0, 200])
def test_few_right_labels_are_doubted_and_most_wrong_ones(wrong):
    """The labels are drawn from logits twice as sharp as those that are given."""
    generator = torch.Generator().manual_seed(0)
    logits = 5 * torch.randn(2000, 10, generator=generator)
    known = logits.softmax(1).multinomial(1, generator=generator)
    known[:wrong] = (known[:wrong] + torch.randint(1, 10, (wrong, 1), generator=generator)) % 10
    space = label_space(sp.Rules.parse("label y in 0..9"), 2000)
    are_doubted = doubted_labels(space, logits / 2, known)[1].float()
    if wrong:
        assert are_doubted[:wrong].mean() > 0.8 and are_doubted[wrong:].mean() < 0.05
    else:  # the rate that it aims for, within three standard errors
        assert float(are_doubted.mean()) == pytest.approx(0.022, abs=0.01)
