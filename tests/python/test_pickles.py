import pickle

import numpy as np
import pytest

import gpupool as gp
from arrays import DTYPES, assert_same, random

# Format 1, which must open for ever: [[1, 2, 3], [4, 5, 6]] as int16, by columns.
STORED = {
    "protocol 0": (
        b"cgpupool._pickles\nrestore\n(I1\nV<i2\n(I2\nI3\ntVF\nc_codecs\nencode\n"
        b"(V\x01\\u0000\x04\\u0000\x02\\u0000\x05\\u0000\x03\\u0000\x06\\u0000\nVlatin1\ntRtR."
    ),
    "protocol 4": (
        b"\x80\x04\x8c\x10gpupool._pickles\x8c\x07restore\x93(K\x01\x8c\x03<i2K\x02K\x03\x86\x8c\x01F"
        b"C\x0c\x01\x00\x04\x00\x02\x00\x05\x00\x03\x00\x06\x00tR."
    ),
    "from a big-endian machine": (
        b"\x80\x04\x8c\x10gpupool._pickles\x8c\x07restore\x93(K\x01\x8c\x03>i2K\x02K\x03\x86\x8c\x01F"
        b"C\x0c\x00\x01\x00\x04\x00\x02\x00\x05\x00\x03\x00\x06tR."
    ),
}


@pytest.mark.parametrize("stored", STORED.values(), ids=STORED)
def test_stored_pickles_open(stored):
    a = pickle.loads(stored)
    assert_same(a, np.array([[1, 2, 3], [4, 5, 6]], "i2"))
    assert a.flags.f_contiguous


def test_a_later_format_is_named():
    with pytest.raises(pickle.UnpicklingError, match=r"in format 2, but gpupool .* reads only 1"):
        pickle.loads(STORED["protocol 4"].replace(b"(K\x01", b"(K\x02"))


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_dtype_and_layout_comes_back(rng, protocol):
    for dtype in DTYPES:
        values = random(rng, (3, 4, 5), dtype)
        for view in (lambda a: a, lambda a: a.T, lambda a: a[::-1, 1], lambda a: a[0, 0, 0, ...], lambda a: a[:, :0]):
            assert_same(pickle.loads(pickle.dumps(view(gp.asarray(values)), protocol)), view(values))


def test_the_values_can_go_out_of_band():
    buffers = []
    data = pickle.dumps(gp.arange(100_000), 5, buffer_callback=buffers.append)
    assert len(data) < 200
    assert_same(pickle.loads(data, buffers=buffers), np.arange(100_000))


def test_a_pickle_opens_with_another_daemon(site):
    site.start_daemon()
    data = pickle.dumps({"weights": gp.arange(5)})
    assert site.tool("stop").returncode == 0
    site.start_daemon()
    assert pickle.loads(data)["weights"].tolist() == [0, 1, 2, 3, 4]
