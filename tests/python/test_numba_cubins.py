"""The way from a Numba kernel to a cubin and its parameters. None of it needs a GPU."""

import collections
import enum
import math
import re
import struct

import numpy as np
import pytest
from needs import numba_for_compiling

import gpupool as gp
from gpupool import numba_cuda as cuda
from gpupool.numba_cuda import _cache
from gpupool.numba_cuda._arguments import Arguments
from gpupool.numba_cuda._compiled import add_parameters
from gpupool.numba_cuda._snapshot import Snapshot
from gpupool.numba_cuda.random import xoroshiro128p_dtype, xoroshiro128p_uniform_float32

numba = numba_for_compiling()
Pair = collections.namedtuple("Pair", "array count")


class Mode(enum.IntEnum):
    ON = 1


def compile_for(kernel, arguments):
    return _cache.find_or_make("compile", kernel._recipe_in(Snapshot()), arguments.types, "sm_90")


def sections_of(cubin):
    table, entry_bytes, count, names = struct.unpack_from("<Q10xHHH", cubin, 40)
    headers = [struct.unpack_from("<I20xQQ", cubin, table + index * entry_bytes) for index in range(count)]
    return {
        cubin[headers[names][1] + name :].partition(b"\0")[0].decode(): cubin[offset : offset + size]
        for name, offset, size in headers
    }


def parameter_sizes(binary):
    """Return what the cubin tells the driver of the kernel's parameters."""
    info, sizes = sections_of(binary.cubin)[f".nv.info.{binary.entry}"], {}
    while info:
        form, attribute, length = struct.unpack_from("<BBH", info)
        if attribute == 0x17:  # EIATTR_KPARAM_INFO
            position, bits = struct.unpack_from("<4xH2xI", info, 4)
            sizes[position] = bits >> 18
        info = info[4 + (length if form == 4 else 0) :]
    return [sizes[position] for position in range(len(sizes))]


def check(kernel, given, written):
    """Check the parameters that a launch would pass, and which of its arrays count as written."""
    arguments, parameters = Arguments(given), []
    binary = compile_for(kernel, arguments)
    add_parameters(parameters, arguments.values, arguments.types)
    assert parameter_sizes(binary) == [len(each) if isinstance(each, bytes) else 8 for each in parameters]
    arrays = [index for index, each in enumerate(parameters) if isinstance(each, gp.ndarray)]
    assert [place for place, index in enumerate(arrays) if index not in binary.read_only] == written
    return binary, parameters


def test_every_kind_of_argument_matches_the_cubins_parameters():
    @cuda.jit
    def everything(out, view, states, record, pair, mode, half, date, numbers, flag, wave, single_wave, empty, point):
        out[0] = view[1, 2] + xoroshiro128p_uniform_float32(states, 0) + record.s0 + pair.array[pair.count]
        out[1] = (mode == Mode.ON) + numbers[0] + numbers[1] + numbers[2] + flag + wave.imag + single_wave.real
        out[2] = numba.float32(half) + point[()]

    records = np.zeros(1, xoroshiro128p_dtype)
    given = (gp.zeros(3), gp.zeros((4, 6), "f4")[::-1, ::2], records, records[0], Pair(gp.zeros(2, "u1"), 1), Mode.ON)
    given += (np.float16(1), np.datetime64(1, "s"), (np.int8(1), np.uint16(2), np.float32(3)), True, 2j)
    _, parameters = check(everything, (*given, np.complex64(1), (), gp.zeros(())), written=[0, 2])
    assert parameters[7:11] + parameters[12:16] == [0, 0, 12, 4, 4, 3, -24, 8]


def test_an_array_is_addressed_by_the_parameters_that_are_passed_for_it():
    @cuda.jit
    def store(a):
        a[1, 3] = a.shape[0] + 1000 * a.size

    binary, _ = check(store, (gp.zeros((4, 8), "i8")[:, ::2],), written=[0])
    assert {int(each) for each in re.findall(r"\[numba_store_param_(\d+)\]", binary.ptx)} == {2, 4, 5, 7, 8}


def test_every_way_of_writing_counts_and_reading_does_not():
    @cuda.jit(device=True)
    def put(row, value):
        row[0] = value

    @cuda.jit(fastmath=True, launch_bounds=128, max_registers=64)
    def write(read, added, passed, either, other, swapped, hinted, reshaped, looped):
        i = cuda.grid(1)
        cuda.atomic.add(added, i, math.sin(read[i]))
        put(passed[i:], cuda.libdevice.fast_cosf(read[0]))
        (either if i % 2 else other)[i] = cuda.shfl_down_sync(0xFFFFFFFF, read[1], 1)
        cuda.atomic.max(swapped, 0, 1)
        cuda.stcs(hinted, i, read[2])
        reshaped.view(np.int32)[i] = 1
        for row in range(i):
            looped[row] = read[row]

    check(write, [gp.zeros(4, "f4") for _ in range(9)], written=list(range(1, 9)))


def test_names_that_are_imported_from_the_stand_in_are_the_real_ones():
    from gpupool.numba_cuda import float32x4, fp16  # noqa: PLC0415

    @cuda.jit
    def use(out, halves):
        out[0] = float32x4(1, 2, 3, out[1]).w + numba.float32(fp16.hsin(halves[0]))

    assert "cvt.f32.f16" in compile_for(use, Arguments([gp.zeros(2, "f4"), gp.zeros(1, "f2")])).ptx


def test_a_kernel_may_have_forty_arrays():
    @cuda.jit
    def gather(out, *arrays):
        out[0] = arrays[38][0]

    binary, parameters = check(gather, (gp.zeros(1), (gp.zeros(1),) * 39), written=[0])
    assert (binary.entry, len(parameters)) == ("numba_gather", 280)


def test_a_debug_kernel_has_the_variables_for_its_exceptions():
    @cuda.jit(debug=True, opt=False)
    def fail(x):
        raise KeyError("missing")

    binary = compile_for(fail, Arguments([1]))
    assert parameter_sizes(binary) == [8]
    for name in ("errcode", "tidx", "ctaidz"):
        assert f"\0numba_fail__{name}__\0".encode() in sections_of(binary.cubin)[".strtab"]
    ((kind, message),) = binary.exceptions.values()
    assert (kind, message.startswith("KeyError missing")) == ("KeyError", True)


def test_recursion_overloads_and_intrinsics_compile_and_the_last_two_are_not_cached(tmp_path, monkeypatch):
    from gpupool.numba_cuda.extending import intrinsic, overload  # noqa: PLC0415

    def by_type(x):
        raise NotImplementedError

    overload(by_type)(lambda x: lambda x: x + 12345)

    @intrinsic
    def same(typing_context, kind):
        return kind(kind), lambda context, builder, signature, arguments: arguments[0]

    @cuda.jit(device=True)
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    @cuda.jit
    def extended(out):
        out[0] = by_type(same(fibonacci(out[1])))

    monkeypatch.setenv("GPUPOOL_CACHE_DIR", str(tmp_path))
    assert "12345" in check(extended, [gp.zeros(2, "i8")], written=[0])[0].ptx
    assert not list(tmp_path.glob("numba/*.bin"))


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda a: a.nothing, gp.CompileError, "(?s)TypingError.*Unknown attribute 'nothing'.*test_numba_cubins.py"),
        (lambda a: cuda.cg.this_grid().sync(), gp.UnsupportedError, "no cooperative launches"),
    ],
)
def test_what_does_not_compile_is_named(body, error, message):
    def kernel(a):
        function(a)

    function = cuda.jit(body, device=True)
    with pytest.raises(error, match=message):
        compile_for(cuda.jit(kernel), Arguments([gp.zeros(1)]))
