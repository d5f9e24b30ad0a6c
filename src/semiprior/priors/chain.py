"""A linear-chain CRF (Lafferty et al., 2001), whose transitions are learnt, or forbidden."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from semiprior.errors import DataError, RulesError, shortened
from semiprior.inference.chains.checks import checked_emissions, checked_lengths, checked_tags
from semiprior.inference.chains.lattice import Lattice
from semiprior.inference.chains.posterior import ChainPosterior
from semiprior.inference.chains.schemes import Pair, allowed_transitions, no_such_tag
from semiprior.inference.constant import DeviceConstant
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.logic.core.columns import UNKNOWN
from semiprior.priors.pretrained import FingerprintedModule

_OTHER_TAGS = (
    "this state was saved by a chain with other tags, or the same in another order. Load it with "
    "the tags that it was trained with."
)


class Chain(FingerprintedModule):
    """Turns a score for each tag at each place into a posterior over whole sequences.

    A sequence scores the sum of its emissions, `transitions[tag, next tag]` for each step,
    `start_transitions[first tag]` and `end_transitions[last tag]`. All three start at zero.

    Args:
        tags: Their names, in the order of the emissions; or how many there are.
        scheme: `BIO`, `BIOES` or `BILOU`, for tags such as `O` and `B-place`.
        allowed: In place of a scheme, the only pairs (tag, next tag) that may occur. Any tag may
            come first or last, unless pairs (None, tag) or (tag, None) say which.
        learn: If False, the chain has no parameters, and every allowed transition scores zero.

    >>> chain = Chain(["O", "B-place", "I-place"], scheme="BIO")
    >>> emissions = torch.tensor([[[1.0, 0.0, 0.0], [0.0, 0.0, 3.0]]])
    >>> chain.decode(chain.posterior(emissions).mode)
    [['B-place', 'I-place']]
    """

    @torch_defaults()
    def __init__(
        self,
        tags: Iterable[Hashable] | int,
        scheme: str | None = None,
        *,
        allowed: Iterable[Pair] | None = None,
        learn: bool = True,
    ) -> None:
        super().__init__()
        self.tags, self.scheme, self.learn = _checked_names(tags), scheme, learn
        self._forbidden = DeviceConstant(
            torch.from_numpy(~allowed_transitions(self.tags, scheme, allowed))
        )
        if learn:
            count = len(self.tags)
            self.transitions = nn.Parameter(torch.zeros(count, count))
            self.start_transitions = nn.Parameter(torch.zeros(count))
            self.end_transitions = nn.Parameter(torch.zeros(count))
        digest = hashlib.sha256(repr([str(tag) for tag in self.tags]).encode()).digest()
        self._register_fingerprint(digest, _OTHER_TAGS)

    def posterior(self, emissions: Tensor, lengths: Any = None) -> ChainPosterior:
        """From emissions (..., length, tags). What lies past a sequence's length is never read."""
        wide = checked_emissions(emissions, len(self.tags))
        lengths = checked_lengths(lengths, wide)
        batch = lengths.shape
        if len(batch) != 1:
            wide, lengths = wide.reshape(batch.numel(), *wide.shape[-2:]), lengths.flatten()
        lattice = Lattice(
            wide, self._transition_scores(wide), lengths, lengths.new_empty(len(lengths), 0)
        )
        return ChainPosterior(lattice, self.tags, batch, emissions.dtype)

    def forward(self, emissions: Tensor, lengths: Any = None) -> ChainPosterior:
        return self.posterior(emissions, lengths)

    def encode(self, sequences: Iterable[Sequence[Hashable]]) -> Tensor:
        """Lists of names as positions (batch, longest), with −1 for `None` and for the padding."""
        positions = {tag: position for position, tag in enumerate(self.tags)} | {None: UNKNOWN}
        sequences = list(sequences)
        for each in sequences:
            if isinstance(each, str) or not hasattr(each, "__len__"):
                raise DataError(f"expected a list of tags for each sequence, not {each!r}.")
        encoded = np.full((len(sequences), max(map(len, sequences), default=0)), UNKNOWN)
        for row, sequence in enumerate(sequences):
            for tag in (tag for tag in sequence if tag not in positions):
                raise DataError(f"in sequence {row}, {no_such_tag(tag, self.tags)}")
            encoded[row, : len(sequence)] = [positions[tag] for tag in sequence]
        return torch.from_numpy(encoded)

    def decode(self, tags: Any) -> list:
        """Positions as lists of names, without the −1s at the end. Other −1s become `None`."""
        tags = torch.as_tensor(tags, device="cpu")
        if tags.dim() > 1:
            return [self.decode(each) for each in tags]
        length = torch.tensor(tags.numel(), device="cpu")
        positions = checked_tags(tags, length, tags.numel(), len(self.tags)).tolist()
        while positions and positions[-1] == UNKNOWN:
            positions.pop()
        return [None if position == UNKNOWN else self.tags[position] for position in positions]

    def extra_repr(self) -> str:
        return f"tags={len(self.tags)}, scheme={self.scheme!r}, learn={self.learn}"

    def _transition_scores(self, emissions: Tensor) -> Tensor:
        forbidden = self._forbidden.beside(emissions)
        if not self.learn:
            return emissions.new_zeros(forbidden.shape).masked_fill(forbidden, -torch.inf)
        scores = torch.vstack([self.transitions, self.start_transitions, self.end_transitions])
        return scores.to(emissions).masked_fill(forbidden, -torch.inf)


def _checked_names(tags: Any) -> tuple[Hashable, ...]:
    if isinstance(tags, int | np.integer):
        tags = range(tags)
    if isinstance(tags, str | set | frozenset) or not isinstance(tags, Iterable):
        raise RulesError(
            f"expected a list of tags, in the emissions' order, not {shortened(tags)}."
        )
    names = tuple(tags.tolist() if hasattr(tags, "tolist") else tags)
    for name in (name for name in names if not isinstance(name, Hashable)):
        raise RulesError(f"expected each tag once, by its name, not {shortened(name)}.")
    if not names or None in names:
        raise RulesError("a chain needs at least one tag, and none may be `None`.")
    for name in (name for name, times in Counter(names).items() if times > 1):
        raise RulesError(f"the tag `{name}` is listed more than once.")
    return names
