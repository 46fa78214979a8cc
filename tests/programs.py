"""Random programs of views, aliases, updates in place, frees, forks and errors, whose results daemons must agree on."""

import contextlib
import hashlib
import math
import operator
import pickle
import random
import warnings

import numpy as np
import peers

import gpupool as gp

DTYPES = ["f4", "f4", "f4", "f4", "f8", "f2", "i4", "u1", "?", "c8"]
UNARY = ["negative", "absolute", "square", "sqrt", "exp", "floor"]
BINARY = ["add", "add", "subtract", "multiply", "multiply", "divide", "maximum", "greater"]
ROWS = [4, 4, 4, 60, 1000, 16_000]  # for each form of kernel
QUOTA_MIB = 256  # the daemon's --client-memory


def digest(arrays):
    """Of their bytes, or of their failures."""
    total = hashlib.sha256()
    for a in arrays:
        try:
            total.update(a.get().tobytes())
        except gp.StaleHandle:
            total.update(b"stale")
    return total.hexdigest()


class Program:
    """Its choices depend on the seed alone."""

    def __init__(self, seed):
        self.choices = random.Random(seed)
        self.values = np.random.default_rng(seed)
        self.pick = self.choices.choice
        self.shape = (ROWS[seed % len(ROWS)], 6, 3)
        self.arrays = [self.upload(self.shape) for _ in range(3)]
        self.results = []
        self.common = []  # an array in each memory that tokens share
        self.witnesses = []  # arrays that nothing writes, with the digest that they had

    def upload(self, shape):
        return gp.asarray((self.values.normal(0, 9, shape)).astype(self.pick(DTYPES)))

    def sequence(self):
        draws = gp.random.default_rng(self.choices.getrandbits(32))
        count = math.prod(self.shape)
        forms = [
            lambda: draws.random(count, self.pick(["f2", "f4", "f8"])),
            lambda: draws.standard_normal(count, self.pick(["f4", "f8"])),
            lambda: draws.integers(-5, 9, count, "i4"),
            lambda: gp.arange(3, 3 + count),
            lambda: gp.linspace(-1, 2, count, endpoint=False),
        ]
        return self.pick(forms)().reshape(self.shape)

    def view(self, a):
        """Of the same shape, or one that broadcasts to it."""
        if a.shape != self.shape:
            return a
        views = [
            lambda: a,
            lambda: a,
            lambda: a,
            lambda: a[::-1],
            lambda: a[:, ::-1],
            lambda: a[..., self.pick(range(3)), None],
            lambda: a[self.pick(range(4))],
            lambda: a[:, :3].transpose(0, 2, 1)[:, 1:2],
            lambda: a.reshape(-1, 3, 6).transpose(0, 2, 1),
            lambda: a.reshape(6, -1, 3).transpose(1, 0, 2),
            lambda: a.real,
        ]
        return self.pick(views)()

    def expression(self, depth):
        if depth == 0 or self.choices.random() < 0.1:
            return self.view(self.pick(self.arrays))

        def inner():
            return self.expression(depth - 1)

        def twice(a):
            return self.view(a) - self.view(a) * 2

        forms = [
            lambda: getattr(gp, self.pick(BINARY))(inner(), inner()),
            lambda: getattr(gp, self.pick(BINARY))(inner(), inner()),
            lambda: getattr(gp, self.pick(BINARY))(inner(), self.pick([3, 0.1, -2.5])),
            lambda: getattr(gp, self.pick(UNARY))(inner()),
            lambda: inner().astype(self.pick(DTYPES)),
            lambda: gp.where(inner().real > 0, inner(), 1),
            lambda: inner() * self.upload(self.pick([(3,), (6, 1), self.shape])),
            lambda: twice(inner()),
            lambda: self.view(self.sequence()) + inner(),
            lambda: gp.stack([gp.broadcast_to(inner(), self.shape)[..., i] for i in range(3)], -1),
        ]
        return self.view(self.pick(forms)())

    def keep(self):
        a = self.expression(3)
        self.arrays.append(a if a.shape == self.shape else gp.broadcast_to(a, self.shape).copy())

    def update(self):
        key = self.pick([..., ..., np.s_[1:], np.s_[::2], np.s_[..., 1], np.s_[:, ::-1]])
        other = np.s_[:-1] if key == np.s_[1:] else key
        target, source = self.pick(self.arrays), gp.broadcast_to(self.expression(1), self.shape)[other]
        self.pick([operator.iadd, operator.imul, lambda a, b: operator.setitem(a, ..., b)])(target[key], source)

    def free(self):
        if len(self.arrays) > 2:
            del self.arrays[self.pick(range(len(self.arrays)))]

    def send(self):
        """Both are then frozen, and a handle that is opened again gives a failed array."""
        handle = peers.send(self.pick(self.arrays))
        self.arrays.append(peers.receive(handle))
        if self.choices.random() < 0.5:
            self.arrays.append(peers.receive(handle))

    def keep_witness(self):
        copy = self.pick(self.arrays).copy()
        self.witnesses.append(([copy], digest([copy])))

    def run_out_of_memory(self):
        """In the middle of an update."""
        copies = [a.copy() for a in self.arrays]
        hog = gp.empty(QUOTA_MIB * 2**19 + 1, "?")
        try:
            self.pick(self.arrays)[...] *= self.expression(1).any() | (hog | True)[0]
        except gp.OutOfMemoryError:
            self.results.append(("error", "OutOfMemoryError"))
        else:
            raise AssertionError("two arrays of over half the quota were granted")
        assert digest(self.arrays) == digest(copies)

    def fork(self):
        """The child looks only after the parent has gone on."""
        inherited, copies = list(self.arrays), [a.copy() for a in self.arrays]
        # Shared memory stays shared.
        places = [i for i, a in enumerate(inherited) if not any(gp.may_share_memory(a, b) for b in self.common)]
        child = peers.Child(lambda: [digest([inherited[i]]) for i in places])
        inherited.clear()
        for action in (self.update, self.free, self.keep):
            with contextlib.suppress(TypeError, OverflowError):
                action()
        assert child.result() == repr([digest([copies[i]]) for i in places])

    def open_twice(self):
        source = self.pick(self.arrays).copy()
        with contextlib.suppress(gp.StaleHandle):
            token = source.share()
            a, b = token.open(), token.open()
            wanted = source.get()
            b[1:], wanted[1:] = a[:-1], wanted[:-1].copy()
            assert gp.may_share_memory(a, b)
            assert source.get().tobytes() == wanted.tobytes()
            self.arrays += [a, b]
            self.common.append(source)
        token.release()

    def read(self):
        self.note("exact", self.expression(2))

    def reduce(self):
        name, axis = self.pick(["sum", "sum", "max", "argmax"]), self.pick([None, 0, -1])
        # So that no sum cancels or overflows, and its rounding can be bounded.
        self.note("close", getattr(gp.fmin(abs(self.expression(2)).astype("f4"), 1000), name)(axis))

    def note(self, kind, a):
        try:
            self.results.append((kind, a.get()))
        except gp.Error as error:
            self.results.append(("error", type(error).__name__))

    def run(self, steps):
        actions = [self.keep] * 4 + [self.update] * 5 + [self.free] * 4 + [self.read, self.read, self.reduce]
        rare = [
            self.send,
            self.send,
            self.keep_witness,
            self.keep_witness,
            self.run_out_of_memory,
            self.fork,
            self.open_twice,
        ]
        for _ in range(steps):
            with contextlib.suppress(TypeError, OverflowError):  # dtypes that NumPy refuses too
                self.pick(rare if self.choices.random() < 0.14 else actions)()
        assert all(digest(arrays) == before for arrays, before in self.witnesses)
        for a in self.arrays:
            self.note("exact", a)
        return self.results


def run(seeds, steps, path):
    warnings.simplefilter("ignore")
    results = {seed: Program(seed).run(steps) for seed in seeds}
    with open(path, "wb") as file:
        pickle.dump((results, peers.own_status()), file)
