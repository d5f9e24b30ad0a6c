"""The base class of priors."""

from typing import Any

import torch
from torch import Tensor

from semiprior.errors import RulesError
from semiprior.inference.factored import LoopyFactored
from semiprior.inference.label_space import LabelSpace
from semiprior.inference.posterior import Posterior
from semiprior.inference.shapes import widened
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.priors.chain import Chain
from semiprior.priors.pretrained import FingerprintedModule
from semiprior.rules import Rules

_OTHER_LAYOUT = (
    "this state was saved under rules with another logit layout: their labels, values or order "
    "differ. Load it with the rules that it was trained with."
)


class Prior(FingerprintedModule):
    """A density p(θ) over a model's predictions, which need not be normalised.

    A prior with rules keeps a fingerprint of their logit layout in its `state_dict`, and refuses
    to load another.
    """

    @torch_defaults()
    def __init__(self, rules: Rules | None = None, *, compiles: bool = True) -> None:
        super().__init__()
        if isinstance(rules, Chain):
            raise TypeError(
                "a prior takes a chain's posterior in place of logits, and no rules: "
                "`EntropyPrior().log_prob(chain.posterior(emissions, lengths))`."
            )
        if rules is not None and not isinstance(rules, Rules):
            raise TypeError(f"expected `Rules`, such as `Rules.load(path)`, not {rules!r}.")
        self.rules = rules
        self._space = LoopyFactored(rules) if rules is not None and compiles else None
        if rules is not None:
            self._register_fingerprint(rules.fingerprint, _OTHER_LAYOUT)

    @property
    def space(self) -> LabelSpace:
        if self._space is None:
            if self.rules is None:
                raise RulesError("this prior was given no rules, so it has no posterior.")
            self._space = LoopyFactored(self.rules)
        return self._space

    def log_prob(self, logits: Tensor, inputs: Any = None) -> Tensor:
        """log p(θ) for each row of `logits`, shaped (..., width)."""
        raise NotImplementedError

    def log_prob_and_grad(self, logits: Tensor, inputs: Any = None) -> tuple[Tensor, Tensor]:
        """`log_prob`, and each row's gradient by its logits. Neither can be differentiated.

        Pass the gradient on with `logits.backward(gradient)`. A prior's own parameters get none.
        """
        with torch.inference_mode(False), torch.enable_grad():
            own = widened(logits).detach().clone().requires_grad_()
            values = self.log_prob(own, inputs)
            (gradient,) = torch.autograd.grad(values.sum(), own)
        return values.detach().to(logits.dtype), gradient.to(logits.dtype)

    def forward(self, logits: Any, inputs: Any = None, **options: Any) -> Tensor:
        return self.log_prob(logits, inputs, **options)

    def posterior(self, logits: Tensor, inputs: Any = None) -> Posterior:
        """The distribution over the valid labels. Of `inputs`, only the input columns are read."""
        return self.space.posterior(logits, inputs)
