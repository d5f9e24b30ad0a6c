"""A stand-in for a GPU: its tensors hold numbers, refuse the host's, and count each wait."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

# torch offers tensor subclasses and dispatch modes only under private names.
aten = torch.ops.aten
DEVICE, HOST = torch.device("meta"), torch.device("cpu")
# Their results' sizes or values are needed on the host.
WAITING = {aten._local_scalar_dense, aten.nonzero, aten._unique2, aten.equal, aten.masked_select}
# They may take positions or values from the host, by a copy that waits.
COPYING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_, aten.copy_}


class Far(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, near):
        layout = {"strides": near.stride(), "storage_offset": near.storage_offset()}
        far = cls._make_wrapper_subclass(cls, near.shape, dtype=near.dtype, device=DEVICE, **layout)
        far.near = near
        return far

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments, options=None):
        raise AssertionError(f"{operator} met a tensor that was left on the device")

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, force):
        return self.detach().cpu().numpy()

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy) if getattr(self, "_is_param", False) else copy


class Constructors(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        options = dict(options or {})
        if function in (torch.tensor, torch.as_tensor) and options.get("device") == DEVICE:
            return function(*arguments, **options | {"device": None}).to(DEVICE)
        return function(*arguments, **options)


class OtherDevice(TorchDispatchMode):
    """`waits` counts what would make the host wait, and `used` names what ran there."""

    def __init__(self):
        super().__init__()
        self.waits, self.used = 0, set()

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        options, kind = options or {}, operator.overloadpacket
        tensors = [each for each in tree_leaves([arguments, options]) if torch.is_tensor(each)]
        is_far = any(isinstance(each, Far) for each in tensors)
        goes_far = options.get("device") == DEVICE or (is_far and not options.get("device"))
        if not is_far and not goes_far:
            return operator(*arguments, **options)
        is_mixed = is_far and any(not isinstance(each, Far) and each.dim() for each in tensors)
        assert not is_mixed or kind in COPYING or operator.namespace == "semiprior", operator
        is_copy = kind is aten._to_copy and is_far != goes_far
        self.waits += kind in WAITING or (is_mixed and kind in COPYING)
        self.waits += is_copy and not (goes_far and options.get("non_blocking"))
        self.used.add(kind.__name__)
        near = tree_map_only(Far, lambda each: each.near, (arguments, options))
        near = tree_map(lambda x: HOST if isinstance(x, torch.device) else x, near)
        result = operator(*near[0], **near[1])
        if not goes_far or result is None or (kind is aten.copy_ and type(arguments[0]) is not Far):
            return result
        far = tree_map_only(torch.Tensor, Far, result)
        return return_and_correct_aliasing(operator, arguments, options, far)
