"""torch's Muon optimiser, for devices on which bfloat16 is emulated and ten times slower."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class Float32Muon(torch.optim.Muon):
    def step(self, closure: Any = None) -> Any:
        with _KeepingFloat32():  # torch has no setting for the type in which it orthogonalises.
            return super().step(closure)  # type: ignore[no-untyped-call]


class _KeepingFloat32(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (torch.clone if func is torch.Tensor.bfloat16 else func)(*args, **kwargs or {})
