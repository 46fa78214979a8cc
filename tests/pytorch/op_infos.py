"""Runs the samples of PyTorch's own operator tests, its OpInfos, on the device and on the CPU, and compares them.

As a program it runs every sample and prints the counts: op_infos.py [--all] [--gradients] [--dtypes A,B] [NAME...]
"""

import argparse
import collections
import contextlib
import itertools
import warnings
from unittest import mock

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

import gpupool.torch  # noqa: F401

# Only the shapes and dtypes of these are compared: their values are random, or left unspecified.
UNSPECIFIED = {
    "bernoulli", "cauchy", "empty", "empty_like", "empty_permuted", "empty_strided", "exponential", "geometric",
    "log_normal", "multinomial", "new_empty", "new_empty_strided", "nn.functional.alpha_dropout",
    "nn.functional.dropout", "nn.functional.dropout2d", "nn.functional.dropout3d",
    "nn.functional.feature_alpha_dropout", "nn.functional.fractional_max_pool2d", "nn.functional.fractional_max_pool3d",
    "nn.functional.rrelu", "normal", "pca_lowrank", "rand_like", "randint", "randint_like", "randn", "randn_like",
    "resize_", "resize_as_", "svd_lowrank", "uniform",
}  # fmt: skip
# These may choose among equal elements, so only their first result, the values, is compared.
TIED = {"kthvalue", "median", "mode", "nanmedian", "sort", "topk"}
# These give vectors of arbitrary signs, so only the magnitudes of the given result are compared.
UP_TO_SIGNS = {"linalg.eigh": 0, "linalg.qr": 1, "linalg.svd": 1, "qr": 1, "svd": 1}
TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2, torch.float64: 1e-7, torch.complex128: 1e-7}


def without_cuda():
    """Where there is a GPU, some OpInfos make samples on it, which opens a context."""
    return mock.patch("torch.cuda.is_available", return_value=False)


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operators = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.operators.add(operator)
        return operator(*args, **(kwargs or {}))


def is_core(info):
    """Whether the OpInfo is named after an operator of core ATen, or its first sample calls only such operators."""
    packet = getattr(torch.ops.aten, info.aten_name or info.name, None)
    if packet and any(torch.Tag.core in getattr(packet, overload).tags for overload in packet.overloads()):
        return True
    with without_cuda():
        for sample in itertools.islice(samples_of(info, torch.float32), 1):
            with Recorder() as recorder, contextlib.suppress(AssertionError):  # some need CUDA itself
                info.op(sample.input, *sample.args, **sample.kwargs)
            return bool(recorder.operators) and all(torch.Tag.core in each.tags for each in recorder.operators)
    return False


def samples_of(info, dtype, requires_grad=False):
    """There are none for a dtype that either the CPU or CUDA lacks."""
    backward = requires_grad and info.supports_autograd
    supported = info.supported_backward_dtypes if backward else info.supported_dtypes
    if backward != requires_grad or dtype not in set(supported("cpu")) & set(supported("cuda")):
        return []
    torch.manual_seed(0)
    return info.sample_inputs("cpu", dtype, requires_grad=requires_grad)


def copied(value, device):
    """A tensor keeps its strides, and the rest of its storage."""
    if isinstance(value, torch.Tensor) and value.layout == torch.strided:
        copy = torch.empty(0, dtype=value.dtype, device=device)
        copy.set_(
            value.untyped_storage().clone().to(device=device), value.storage_offset(), value.shape, value.stride()
        )
        torch._C._set_conj(copy, value.is_conj())
        torch._C._set_neg(copy, value.is_neg())
        return copy.requires_grad_(value.requires_grad)
    if isinstance(value, torch.Tensor):
        return value.to(device)
    return device if isinstance(value, (str, torch.device)) and str(value) == "cpu" else value


def results_on(device, info, sample):
    args, kwargs = tree_map(lambda each: copied(each, device), ((sample.input, *sample.args), sample.kwargs))
    if info.name == "tensor_split":  # its indices belong on the CPU
        args = args[0], *sample.args
    results = tree_leaves(info.op(*args, **kwargs))
    if info.name in UP_TO_SIGNS:
        results = [results[UP_TO_SIGNS[info.name]].abs()]
    elif info.name in ("linalg.eig", "linalg.eigvals"):  # in any order
        results = [results[0].abs().sort().values]
    elif info.name in TIED:
        results = results[:1]
    outputs = [each for each in results if getattr(each, "requires_grad", False)]
    if outputs:
        inputs = [each for each in tree_leaves((args, kwargs)) if getattr(each, "requires_grad", False)]
        weights = [torch.linspace(-1, 2, each.numel()).view(each.shape).to(each) for each in outputs]
        results += torch.autograd.grad(outputs, inputs, weights, materialize_grads=True)
    return [each.detach().cpu() if isinstance(each, torch.Tensor) else each for each in results]


def outcome(info, sample, dtype):
    """One of "right", "wrong", "missing" and "error", and a message. None if the sample fails on the CPU too."""
    try:
        wanted = results_on(torch.device("cpu"), info, sample)
    except Exception:
        return None
    try:
        got = results_on(torch.device("gpupool", 0), info, sample)
    except Exception as error:
        return "missing" if isinstance(error, NotImplementedError) else "error", repr(error)
    if info.name in UNSPECIFIED or sample.kwargs.get("dropout_p") or "multi_head_attention" in info.name:
        got, wanted = ([torch.zeros_like(each) for each in results] for results in (got, wanted))
    try:
        for ours, theirs in zip(got, wanted, strict=True):
            if not isinstance(theirs, torch.Tensor):
                assert ours == theirs or ours != ours or abs(ours - theirs) <= 1e-5 * abs(theirs), (ours, theirs)
                continue
            is_inexact = theirs.is_floating_point() or theirs.is_complex()
            relative = max(TOLERANCES.get(each, 1e-4) for each in (dtype, theirs.dtype)) if is_inexact else 0
            scale = theirs.abs().nan_to_num(0, 0, 0).max().item() if is_inexact and theirs.numel() else 0
            torch.testing.assert_close(
                ours, theirs, rtol=relative, atol=relative * min(max(scale, 1), 100) / 4, equal_nan=True
            )
    except (AssertionError, ValueError) as error:
        return "wrong", str(error)
    return "right", ""


def outcomes(info, dtype, requires_grad=False, most=None):
    with warnings.catch_warnings(), without_cuda():
        warnings.simplefilter("ignore")
        samples = list(samples_of(info, dtype, requires_grad))
        for sample in samples[:: max(len(samples) // most, 1) if most else 1]:
            if result := outcome(info, sample, dtype):
                yield result[0], f"{result[1]}\n{sample.summary()}" if result[1] else ""


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--all", action="store_true", help="also the operators outside core ATen")
    parser.add_argument("--gradients", action="store_true")
    parser.add_argument("--dtypes", default="float32,int64")
    parser.add_argument("--most", type=int, help="about this many samples of each")
    options = parser.parse_args()
    totals = collections.defaultdict(collections.Counter)
    for info in op_db:
        if info.name in options.names if options.names else options.all or is_core(info):
            for dtype in options.dtypes.split(","):
                found = list(outcomes(info, getattr(torch, dtype), options.gradients, options.most))
                counts = collections.Counter(kind for kind, _ in found)
                totals[dtype] += counts
                for kind, message in dict(reversed(found)).items():
                    if kind != "right":
                        summary = " ".join(message.split())[:400]
                        print(f"{info.full_name} {dtype}: {counts[kind]} of {len(found)} {kind}: {summary}", flush=True)
    for dtype, counts in totals.items():
        print(f"{dtype}: {counts['right'] / max(counts.total(), 1):.1%} right, {dict(counts)}")


if __name__ == "__main__":
    main()
