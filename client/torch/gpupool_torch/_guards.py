"""Guards the operators that PyTorch offers on any device, but that end the process where the CPU's would not.

Most of them read some argument through a host pointer. Here they raise.
"""

from __future__ import annotations

import functools
from typing import Any

import torch

from gpupool_torch._extension import is_on_device

_ALL = None
# By operator: the position of the argument that must be on the CPU.
_HOST_ARGUMENTS = {
    "_pack_padded_sequence_backward": 2, "_pad_packed_sequence": 1, "_reshape_from_tensor": 1, "gru.data": 1,
    "lstm.data": 1, "rnn_relu.data": 1, "rnn_tanh.data": 1,
    **dict.fromkeys([
        "_saturate_weight_to_fp16", "_sobol_engine_draw", "_sobol_engine_ff_", "_sobol_engine_initialize_state_",
        "_sobol_engine_scramble_", "choose_qparams_optimized", "fbgemm_linear_fp16_weight",
        "fbgemm_linear_fp16_weight_fp32_activation", "fbgemm_linear_int8_weight",
        "fbgemm_linear_int8_weight_fp32_activation", "fbgemm_linear_quantize_weight", "fbgemm_pack_gemm_matrix_fp16",
        "fbgemm_pack_quantized_matrix", "fbgemm_pack_quantized_matrix.KN", "_nnpack_spatial_convolution", "range.out_",
    ], _ALL),
}  # fmt: skip

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_library = torch.library.Library("aten", "IMPL")


def _guarded(name: str, position: int | None, *args: Any, **kwargs: Any) -> Any:
    if position is _ALL:
        raise NotImplementedError(f"aten::{name} runs only on the CPU")
    if is_on_device(args[position]):
        raise RuntimeError(f"argument {position} of aten::{name} must be on the CPU")
    packet, _, overload = name.partition(".")
    op = getattr(getattr(torch.ops.aten, packet), overload or "default")
    return op._op_dk(_COMPOSITE, *args, **kwargs)


def _channel_shuffle(x: torch.Tensor, groups: int) -> Any:
    if groups <= 0:
        raise RuntimeError(f"Number of groups to divide channels in must be positive. Value of groups:{groups}")
    return torch.ops.aten.native_channel_shuffle.default._op_dk(_COMPOSITE, x, groups)


def install() -> None:
    for key in ("AutogradPrivateUse1", "PrivateUse1"):  # inference mode skips the first
        _library.impl("native_channel_shuffle", _channel_shuffle, key)
        for name, position in _HOST_ARGUMENTS.items():
            _library.impl(name, functools.partial(_guarded, name, position), key)
