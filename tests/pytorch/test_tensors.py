"""Storages, transfers, files, and tensors as gpupool's arrays."""

import copy
import gc
import io
import pickle
from functools import partial

import numpy as np
import pytest
import torch
from onnx import TensorProto, helper

import gpupool
import gpupool.cv
from bystanders import SCALE
from gpupool import onnxruntime
from on_device import DEVICE, assert_close


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint16, torch.bfloat16, torch.complex128, torch.float8_e4m3fn])
def test_any_layout_goes_there_and_back(dtype):
    whole = (torch.rand(4, 5, 6) * 3).to(dtype)
    for view in (whole, whole.permute(2, 0, 1), whole[:, ::2], whole[0, 0].expand(3, 6), whole[0, 0, 0], whole[:0]):
        back = torch.empty(2, *view.shape, dtype=dtype).movedim(0, -1)[..., 0].copy_(view.to(DEVICE))
        assert back.to(torch.complex128).equal(view.to(torch.complex128))
        assert view.to(DEVICE).stride() == torch.empty_like(view).stride()


def test_copies_cast_broadcast_and_conjugate():
    z = torch.randn(3, dtype=torch.complex64)
    assert_close(torch.empty(2, 3, dtype=torch.complex128, device=DEVICE).copy_(z.conj()), z.conj().expand(2, 3))
    assert torch.empty(2, 3, dtype=torch.float64).copy_(z.to(DEVICE).conj().imag).equal(-z.imag.double().expand(2, 3))
    assert_close(torch.empty_like(z, device=DEVICE).conj().copy_(z).conj(), z.conj())


def test_pinned_memory_and_non_blocking_copies():
    source = torch.randn(300_000).pin_memory()
    assert source.is_pinned()
    assert source[5:].is_pinned()
    assert not source.clone().is_pinned()
    wanted = source + 1
    on_device = source.to(DEVICE, non_blocking=True)
    del source
    back = (on_device + 1).to("cpu", non_blocking=True)
    torch.gpupool.synchronize()
    assert back.is_pinned()
    assert back.equal(wanted)
    assert torch.zeros(3, pin_memory=True).is_pinned()
    assert torch.tensor([1, 2], pin_memory=True).is_pinned()
    assert torch.empty_strided((2, 3), (1, 2), pin_memory=True).is_pinned()


def test_storages_clone_resize_slice_and_fill():
    x = torch.arange(8, dtype=torch.uint8, device=DEVICE)
    storage = x.untyped_storage()
    clone = storage.clone()
    storage[2:4].fill_(9)
    storage[0] = 7
    assert clone.tolist() == list(range(8))
    assert x.tolist() == [7, 1, 9, 9, 4, 5, 6, 7]
    assert x.resize_(12)[:8].tolist() == [7, 1, 9, 9, 4, 5, 6, 7]
    lazy = x._lazy_clone().add_(1)
    assert (lazy[0].item(), x[0].item()) == (8, 7)


@pytest.mark.parametrize("size", [0, 4])
def test_a_tensor_whose_storage_has_shrunk_raises(size):
    x = torch.ones(100, device=DEVICE)
    x.untyped_storage().resize_(size)
    for use in (x.sum, x.cpu, x.zero_, x.neg, x.tolist):
        with pytest.raises(RuntimeError):
            use()


def test_what_needs_an_address_raises():
    x = torch.ones(3, device=DEVICE)
    for use in (x.numpy, partial(np.asarray, x), partial(np.from_dlpack, x), x.to_sparse, x.to_mkldnn, x.pin_memory):
        with pytest.raises((RuntimeError, TypeError, BufferError, ValueError)):
            use()
    assert not hasattr(x, "__cuda_array_interface__")
    with pytest.raises(RuntimeError, match="must be on the CPU"):
        torch._reshape_from_tensor(x, torch.tensor([3], device=DEVICE))
    with pytest.raises(NotImplementedError, match="only on the CPU"):
        torch._saturate_weight_to_fp16(x[None])


def test_shuffling_channels_in_no_groups_raises():
    x = torch.arange(8.0).view(1, 4, 2)
    assert torch.native_channel_shuffle(x.to(DEVICE), 2).tolist() == torch.native_channel_shuffle(x, 2).tolist()
    with pytest.raises(RuntimeError, match="must be positive"):
        torch.native_channel_shuffle(x.to(DEVICE), 0)


def test_an_exception_in_a_gradient_hook_reaches_the_caller():
    x = torch.ones(3, device=DEVICE, requires_grad=True)
    x.register_hook(lambda gradient: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        (x * 2).sum().backward()


def test_a_device_that_does_not_exist_raises():
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.ones(1, device="gpupool:5")
    assert torch.ones(1, device="gpupool").device == DEVICE


@pytest.mark.parametrize("zipped", [True, False])
def test_save_load_pickle_and_deepcopy_keep_views_together(zipped):
    whole = torch.randn(4, 4).to(DEVICE, torch.bfloat16)
    file = io.BytesIO()
    torch.save([whole, whole[1]], file, _use_new_zipfile_serialization=zipped)
    load = partial(torch.load, weights_only=zipped)
    for copies in (load(io.BytesIO(file.getvalue())), copy.deepcopy([whole, whole[1]])):
        assert copies[0].equal(whole)
        copies[1].zero_()
        assert not copies[0][1].any()
        assert whole[1].any()
    assert load(io.BytesIO(file.getvalue()), map_location="cpu")[0].equal(whole.cpu())
    assert pickle.loads(pickle.dumps(whole)).equal(whole)


def test_running_out_of_memory_raises_at_the_call_and_harms_nothing():
    gc.collect()  # or earlier tests' tensors could be freed meanwhile
    x = torch.ones(2**18, device=DEVICE)
    pool = gpupool.get_default_memory_pool()
    pool.set_limit(pool.used_bytes() + 2**19)
    try:
        for grow in (lambda: x + 1, lambda: x.resize_(2**20), lambda: x.cumsum(0), lambda: torch.fft.fft(x)):
            with pytest.raises(torch.OutOfMemoryError, match="CUDA out of memory"):
                grow()
    finally:
        pool.set_limit(0)
    assert x.sum().item() == len(x) == 2**18


def test_memory_is_counted_and_given_back():
    gc.collect()
    before, in_daemon = torch.gpupool.memory_allocated(), gpupool.get_default_memory_pool().used_bytes()
    torch.gpupool.reset_peak_memory_stats()
    x = torch.ones(2**20, device=DEVICE, requires_grad=True)
    assert torch.gpupool.memory_allocated() == before + 2**22
    x.softmax(0).sort().values.square().sum().backward()
    del x
    assert torch.gpupool.memory_allocated() == before
    assert torch.gpupool.max_memory_allocated() >= before + 2**23
    assert gpupool.get_default_memory_pool().used_bytes() == in_daemon


def test_streams_and_events():
    start, end = torch.gpupool.Event(enable_timing=True), torch.gpupool.Event(enable_timing=True)
    side = torch.gpupool.Stream()
    start.record()
    with torch.gpupool.stream(side):
        x = torch.ones(500, 500, device=DEVICE).matmul(torch.ones(500, 500, device=DEVICE))
    torch.gpupool.current_stream().wait_stream(side)
    x.record_stream(side)
    end.record()
    end.synchronize()
    assert end.query()
    assert side.query()
    assert start.elapsed_time(end) > 0
    assert x[0, 0].item() == 500


def test_tensors_and_arrays_share_their_memory():
    array = gpupool.arange(12, dtype="f4").reshape(3, 4)
    tensor = gpupool.torch.as_tensor(array[1:, ::2])
    tensor += 100
    gpupool.asarray(tensor.T)[0] = -1
    del tensor
    assert array.get().tolist() == [[0, 1, 2, 3], [-1, 5, 106, 7], [-1, 9, 110, 11]]
    with pytest.raises(ValueError, match="convert a copy"):
        gpupool.torch.as_tensor(array[::-1])
    with pytest.raises(TypeError, match="bfloat16"):
        gpupool.asarray(torch.ones(1, dtype=torch.bfloat16, device=DEVICE))
    assert gpupool.asarray(torch.ones(2)).get().tolist() == [1, 1]


def test_image_functions_take_tensors_without_a_transfer():
    def transfers():
        gpupool.synchronize()
        (client,) = (each for each in gpupool.status()["clients"] if each["you"])
        return client["bytes_uploaded"], client["bytes_downloaded"]

    image = torch.rand(8, 8, 3, device=DEVICE)
    before = transfers()
    small = gpupool.torch.as_tensor(gpupool.cv.resize(image, (4, 4), interpolation=gpupool.cv.INTER_AREA))
    assert transfers() == before
    assert_close(small, image.cpu().view(4, 2, 4, 2, 3).mean((1, 3)))


def test_a_kernel_takes_a_tensors_data_ptr():
    x, y = torch.arange(6, dtype=torch.int32, device=DEVICE), torch.zeros(4, dtype=torch.int32, device=DEVICE)
    scale = gpupool.RawKernel(SCALE, "scale")
    scale((1,), (4,), (x[2:].data_ptr(), np.uint64(y.data_ptr()), 10))
    assert y.tolist() == [20, 30, 40, 50]
    with pytest.raises(RuntimeError, match="past its storage"):
        scale((1,), (4,), (x.data_ptr() + 24, y.data_ptr(), 10))


def test_a_model_takes_tensors_as_arrays_and_by_their_data_ptr():
    port = partial(helper.make_tensor_value_info, elem_type=TensorProto.FLOAT, shape=[3])
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "negate", [port("x")], [port("y")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CUDAExecutionProvider"])
    x, y = torch.arange(4.0, device=DEVICE)[1:], torch.zeros(3, device=DEVICE)
    assert gpupool.torch.as_tensor(session.run(None, {"x": gpupool.asarray(x)})[0]).equal(-x)
    others = [onnxruntime.OrtValue.ortvalue_from_numpy(np.ones(3, "f4"), "cuda") for _ in range(50)]
    assert not {each.data_ptr() for each in others} & {x.data_ptr() - 4, y.data_ptr()}
    binding = session.io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, x.shape, x.data_ptr())
    binding.bind_output("y", "cuda", 0, np.float32, y.shape, y.data_ptr())
    session.run_with_iobinding(binding)
    assert y.equal(-x)
