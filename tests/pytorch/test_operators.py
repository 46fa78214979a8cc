"""Single operators, against PyTorch's on the CPU."""

import collections
import warnings

import pytest
import torch
import torchvision
from torch.nn import functional

import gpupool
from on_device import DEVICE, assert_close
from op_infos import is_core, op_db, outcomes
from support import FULL

PARTS = 8


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize(("dtype", "gradients"), [(torch.float32, False), (torch.int64, False), (torch.float64, True)])
def test_pytorchs_own_samples_are_never_wrong_and_core_aten_is_whole(part, dtype, gradients):
    counts, failures = collections.Counter(), []
    for info in op_db[part::PARTS]:
        for kind, message in outcomes(info, dtype, gradients, None if FULL else 3):
            counts[kind] += 1
            if kind == "wrong" or (kind != "right" and "ComplexHalf" not in message and is_core(info)):
                failures.append(f"{info.full_name}: {message}")
    assert not failures, "\n\n".join(failures[:5])
    assert counts["right"] > 50


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_rounded_once_and_keeps_numbers_exact(dtype):
    x = torch.randn(1000).to(dtype)
    for function in (lambda x: x * 1e-5 * 1, lambda x: x.add(x, alpha=0.1), functional.gelu, functional.mish):
        wanted = function(x.float())
        torch.testing.assert_close(
            function(x.to(DEVICE)).cpu(), wanted.to(dtype), rtol=torch.finfo(dtype).eps, atol=1e-6
        )
    assert (torch.tensor([0.1], dtype=dtype, device=DEVICE) == 0.1).item()
    assert torch.ones(10000, dtype=dtype, device=DEVICE).sum().item() == torch.tensor(10000).to(dtype).item()
    assert torch.full((100,), 300, dtype=dtype, device=DEVICE).norm().item() == torch.tensor(3000).to(dtype).item()


def test_promotion_is_pytorchs_and_not_numpys():
    def results(device):
        bytes_, longs = torch.tensor([200], dtype=torch.uint8, device=device), torch.tensor([2**24 + 1], device=device)
        floats, double = torch.ones(1, device=device), torch.tensor(0.1, dtype=torch.float64, device=device)
        return [
            bytes_ + 100, bytes_ - torch.tensor(201), bytes_.clone().add_(longs), longs * floats, longs / 2,
            floats + double, bytes_ == 456, longs == 2.0**24, longs.pow(-longs), (bytes_ > 0) + (bytes_ > 0),
        ]  # fmt: skip

    for got, wanted in zip(results(DEVICE), results("cpu"), strict=True):
        torch.testing.assert_close(got.cpu(), wanted, rtol=0, atol=0)


def test_views_alias_and_overlapping_writes_read_the_old_values():
    x = torch.arange(12.0, device=DEVICE).view(3, 4)
    x.T[1].neg_()
    x[1:] = x[:-1].clone() + x[1:]
    wanted = torch.arange(12.0).view(3, 4)
    wanted.T[1].neg_()
    wanted[1:] = wanted[:-1].clone() + wanted[1:]
    assert_close(x, wanted)
    with pytest.raises(RuntimeError, match="single memory location"):
        x[:1].expand(3, 4).add_(1)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, bad: x[bad],
        lambda x, bad: x.index_put_((bad,), x[0]),
        lambda x, bad: x.gather(0, bad[:, None]),
        lambda x, bad: x.scatter_(0, bad[:, None], 1),
        lambda x, bad: x.index_add_(0, bad, x[:2] + 1),
        lambda x, bad: functional.embedding(bad, x),
        lambda x, bad: functional.cross_entropy(x[:2], bad),
    ],
)
@pytest.mark.parametrize("index", [3, -4])
def test_an_index_out_of_bounds_raises_at_its_call_and_changes_nothing(call, index):
    x = torch.zeros(3, 3, device=DEVICE)
    with pytest.raises((IndexError, RuntimeError), match="out of bounds"):
        call(x, torch.tensor([0, index], device=DEVICE))
    assert not x.any()


def test_tensors_on_the_cpu_do_not_mix_in():
    x = torch.ones(2, 2, device=DEVICE)
    for call in (torch.add, torch.mm, lambda a, b: torch.cat([a, b]), lambda a, b: a.where(a > 0, b), torch.logaddexp):
        with pytest.raises(RuntimeError, match="device"):
            call(x, torch.ones(2, 2))


def test_a_missing_operator_raises_by_name_unless_the_host_may_run_it():
    x = torch.linspace(-1, 1, 5)
    with pytest.raises(NotImplementedError, match="aten::special_airy_ai"):
        torch.special.airy_ai(x.to(DEVICE))
    assert gpupool.torch.host_fallbacks() == {}
    gpupool.torch.allow_host_fallback()
    try:
        with pytest.warns(RuntimeWarning, match="special_airy_ai.* runs on the host"):
            assert_close(torch.special.airy_ai(x.to(DEVICE)), torch.special.airy_ai(x))
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            out = torch.empty(0, device=DEVICE)
            assert torch.special.airy_ai(x.to(DEVICE), out=out) is out
        assert_close(out, torch.special.airy_ai(x))
        assert gpupool.torch.host_fallbacks() == {"aten::special_airy_ai.out": 2}
    finally:
        gpupool.torch.allow_host_fallback(False)


def test_generators_repeat_their_draws():
    def draws(**options):
        return torch.cat([torch.rand(50, device=DEVICE, **options), torch.randperm(50, device=DEVICE, **options)])

    torch.manual_seed(5)
    first, state, second = draws(), torch.gpupool.get_rng_state(), draws()
    assert not first.equal(second)
    torch.gpupool.set_rng_state(state)
    assert draws().equal(second)
    own = torch.Generator(DEVICE).manual_seed(5)
    assert draws(generator=own).equal(first)
    with pytest.raises(RuntimeError, match="device type for generator"):
        draws(generator=torch.Generator())


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        (lambda x: x.uniform_(-1, 3), 1, 16 / 12),
        (lambda x: x.normal_(2, 3), 2, 9),
        (lambda x: x.bernoulli_(0.2), 0.2, 0.16),
        (lambda x: torch.bernoulli(x.fill_(0.2)), 0.2, 0.16),
        (lambda x: x.random_(-2, 3), 0, 2),
        (lambda x: x.exponential_(2), 0.5, 0.25),
        (lambda x: x.geometric_(0.5), 2, 2),
        (lambda x: x.log_normal_(0, 0.25).log(), 0, 1 / 16),
        (lambda x: x.cauchy_(1, 2).gt(3).float(), 0.25, 3 / 16),
        (lambda x: torch.normal(x.fill_(1), 2), 1, 4),
        (lambda x: torch._standard_gamma(x.fill_(0.5)), 0.5, 0.5),
        (lambda x: torch.distributions.Beta(x.fill_(2), 2).sample(), 0.5, 0.05),
        (lambda x: functional.dropout(x.fill_(1), 0.75), 1, 3),
        (lambda x: torch.multinomial(x.new_tensor([1, 0, 3]), len(x), True), 1.5, 0.75),
        (lambda x: torch.multinomial(x.new_tensor([1, 0, 3]).expand(len(x), 3), 2)[:, 1], 0.5, 0.75),
    ],
)
def test_draws_have_their_moments(draw, mean, variance):
    values = draw(torch.empty(100_000, device=DEVICE)).double()
    assert values.mean().item() == pytest.approx(mean, abs=6 * (variance / len(values)) ** 0.5)
    assert values.var().item() == pytest.approx(variance, rel=0.08)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_uniform_numbers_never_round_up_to_their_bound(dtype):
    assert torch.rand(100_000, dtype=dtype, device=DEVICE).max() < 1


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float16, 3e-3), (torch.bfloat16, 2e-2)])
def test_attention_with_and_without_gradients(dtype, tolerance, causal):
    inputs = [torch.randn(2, 24, 3, 16).to(dtype).transpose(1, 2) for _ in range(3)]
    wanted = functional.scaled_dot_product_attention(*(each.double() for each in inputs), is_causal=causal)
    for requires_grad in (False, True):
        got = functional.scaled_dot_product_attention(
            *(each.to(DEVICE).requires_grad_(requires_grad) for each in inputs), is_causal=causal
        )
        assert got.requires_grad == requires_grad
        assert_close(got, wanted, tolerance)


@pytest.mark.parametrize(("samples", "aligned"), [(2, False), (-1, True)])
def test_roi_align_and_its_gradient(samples, aligned):
    x, corners = torch.randn(2, 3, 9, 11), torch.rand(20, 2) * 24 - 4
    regions = torch.cat([torch.randint(2, (20, 1)), corners, corners + torch.rand(20, 2) * 14], 1)

    def results(x, regions):
        pooled = torchvision.ops.roi_align(x.requires_grad_(), regions, (2, 3), 0.5, samples, aligned)
        return pooled.detach(), torch.autograd.grad(pooled.square().sum(), x)[0]

    for got, wanted in zip(results(x.to(DEVICE), regions.to(DEVICE)), results(x, regions), strict=True):
        assert_close(got, wanted)


def test_non_maximum_suppression():
    corners = torch.rand(1500, 2) * 100
    boxes, scores = torch.cat([corners, corners + 5 + torch.rand(1500, 2) * 20], 1), torch.rand(1500)
    assert_close(
        torchvision.ops.nms(boxes.to(DEVICE), scores.to(DEVICE), 0.3), torchvision.ops.nms(boxes, scores, 0.3), 0
    )


def test_the_margin_losses_of_one_sample():
    x = torch.tensor([0.5, -1, 2])
    for loss, target in ((functional.multi_margin_loss, 1), (functional.multilabel_margin_loss, [1, -1, 2])):
        wanted = loss(x, torch.tensor(target), reduction="none")
        assert_close(loss(x.to(DEVICE), torch.tensor(target, device=DEVICE), reduction="none"), wanted)
