"""An ensemble's members, described for the model file and built again from it."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from semiprior.errors import ModelFileError
from semiprior.inference.torch_defaults import as_if_built_here
from semiprior.models.boosted import BoostedTrees
from semiprior.models.convnet import ConvNet
from semiprior.models.ensemble import Ensemble
from semiprior.models.factors import FactorModel
from semiprior.models.kernel import KernelModel, KernelOddsModel
from semiprior.models.mlp import Perceptron
from semiprior.models.neighbours import NeighbourModel
from semiprior.models.slots import SharedPerceptron
from semiprior.models.stored import Stored
from semiprior.models.trees import Forest
from semiprior.models.warped import WarpedKernelModel
from semiprior.models.words import WordModel

_KINDS: dict[str, Any] = {
    "perceptron": Perceptron,
    "shared": SharedPerceptron,
    "convolutional": ConvNet,
    "kernel": KernelModel,
    "kernel odds": KernelOddsModel,
    "warped kernel": WarpedKernelModel,
    "forest": Forest,
    "boosted": BoostedTrees,
    "neighbours": NeighbourModel,
    "words": WordModel,
    "factorisation": FactorModel,
}
_ENSEMBLE, _OWN = "ensemble", "own"


def describe_members(ensemble: Ensemble) -> list[dict[str, Any]]:
    return [_describe(member) for member in ensemble.members]


def _describe(member: nn.Module) -> dict[str, Any]:
    if isinstance(member, Ensemble):
        return {"kind": _ENSEMBLE, "members": describe_members(member)}
    for name, kind in _KINDS.items():
        if type(member) is kind:
            return {"kind": name, **getattr(member, "settings", {})}
    return {"kind": _OWN}


def restore_ensemble(
    described: list[dict[str, Any]], tensors: dict[str, Tensor], network: nn.Module | None
) -> Ensemble:
    def member(at: int, kind: str, **settings: Any) -> nn.Module:
        prefix = f"members.{at}."
        own = {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
        if kind == _ENSEMBLE:
            return restore_ensemble(settings["members"], own, network)
        if kind != _OWN:
            is_stored = issubclass(_KINDS[kind], Stored)
            return _KINDS[kind](**own) if is_stored else _network(_KINDS[kind], settings, own)
        if network is None:
            raise ModelFileError(
                "the model was trained with a network of your own, and the file holds only its "
                "weights. Pass one like it: semiprior.load(path, network=...)."
            )
        return as_if_built_here(copy.deepcopy(network))

    members = [member(at, **each) for at, each in enumerate(described)]
    ensemble = Ensemble(members, tensors["weights"], tensors["scale"], tensors["bias"])
    ensemble.load_state_dict(tensors)
    return ensemble


def _network(
    kind: type[nn.Module], settings: dict[str, Any], weights: dict[str, Tensor]
) -> nn.Module:
    # With no values, it draws no random start, which would upset a fit in another thread.
    with torch.device("meta"):
        network = kind(**settings)
    network.load_state_dict({name: each.clone() for name, each in weights.items()}, assign=True)
    return network.float()
