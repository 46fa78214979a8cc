"""Whole networks, forward and backward, and their training."""

import copy
import functools

import pytest
import torch
import torchvision
import transformers
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from on_device import DEVICE, assert_close, on_device_and_in_float64


class UNet(nn.Module):
    def __init__(self):
        super().__init__()

        def block(inputs, outputs):
            return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.GroupNorm(4, outputs), nn.SiLU())

        self.top, self.middle, self.bottom = block(3, 8), block(8, 16), block(16, 32)
        self.transposed = nn.ConvTranspose2d(32, 16, 2, 2)
        self.middle_up, self.top_up, self.head = block(32, 8), block(16, 8), nn.Conv2d(8, 2, 1)

    def forward(self, x):
        top = self.top(x)
        middle = self.middle(functional.max_pool2d(top, 2))
        x = self.transposed(self.bottom(functional.avg_pool2d(middle, 2)))
        x = functional.interpolate(self.middle_up(torch.cat([x, middle], 1)), scale_factor=2, mode="bilinear")
        return self.head(self.top_up(torch.cat([x, top], 1)))


def vit():
    model = torchvision.models.VisionTransformer(64, 16, num_layers=3, num_heads=4, hidden_dim=64, mlp_dim=128)
    nn.init.normal_(model.heads.head.weight)  # it starts as zeros, which would hide all other gradients
    return model


class Bert(nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 128}
        config = transformers.BertConfig(vocab_size=500, hidden_dropout_prob=0, attention_probs_dropout_prob=0, **sizes)
        self.model = transformers.BertForMaskedLM(config)

    def forward(self, tokens):
        mask = torch.ones_like(tokens)
        mask[0, -5:] = 0
        return self.model(tokens, mask).logits


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTM(6, 8, 2, bidirectional=True), nn.GRU(16, 8)
        self.head = nn.utils.parametrizations.weight_norm(nn.Linear(8, 4))

    def forward(self, x):
        packed = nn.utils.rnn.pack_padded_sequence(x, [7, 5, 2])
        return self.head(nn.utils.rnn.pad_packed_sequence(self.gru(self.lstm(packed)[0])[0])[0])


def images():
    return torch.randn(4, 3, 64, 64)


NETWORKS = {
    "resnet18": (torchvision.models.resnet18, images),
    "mobilenet_v3": (functools.partial(torchvision.models.mobilenet_v3_small, dropout=0), images),
    "vit": (vit, images),
    "bert": (Bert, lambda: torch.randint(500, (3, 20))),
    "unet": (UNet, images),
    "recurrent": (Recurrent, lambda: torch.randn(7, 3, 6)),
}


def flattened(tensors):
    return torch.cat([each.detach().cpu().double().flatten() for each in tensors])


def relative_error(got, wanted):
    return ((flattened(got) - flattened(wanted)).norm() / flattened(wanted).norm()).item()


def outputs_and_gradients(model, x, weights):
    like = next(model.parameters())
    output = model(x.to(like) if x.is_floating_point() else x.to(like.device))
    gradients = torch.autograd.grad(output, list(model.parameters()), weights.to(output))
    return [output], gradients, [each for each in model.buffers() if each.is_floating_point()] or [torch.ones(1)]


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_network_matches_float64_forward_and_backward(name, dtype):
    make, make_input = NETWORKS[name]
    ours, reference = on_device_and_in_float64(make())
    ours.to(dtype)
    x = make_input()
    with torch.no_grad():
        weights = torch.randn_like(copy.deepcopy(reference)(x.double() if x.is_floating_point() else x))
    # In float32, an activation near 0 can fall on the other side of a ReLU, which changes its gradient outright.
    tolerances = (1e-4, 2e-2, 1e-5) if dtype == torch.float32 else (1e-10, 1e-7, 1e-10)
    results = outputs_and_gradients(ours, x, weights), outputs_and_gradients(reference, x, weights)
    for got, wanted, tolerance in zip(*results, tolerances, strict=True):
        assert relative_error(got, wanted) < tolerance
    with torch.inference_mode():
        got = ours.eval()(x.to(DEVICE, dtype) if x.is_floating_point() else x.to(DEVICE))
        assert relative_error([got], [reference.eval()(x.double() if x.is_floating_point() else x)]) < tolerances[0]


def small_network():
    layers = nn.Conv2d(1, 6, 3, bias=False), nn.BatchNorm2d(6), nn.Tanh(), nn.AdaptiveAvgPool2d(3), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(54, 3))


def losses(model, make_optimiser, x, labels, steps=15):
    optimiser = make_optimiser(model.parameters())

    def closure():
        optimiser.zero_grad()
        loss = functional.cross_entropy(model(x), labels, label_smoothing=0.1)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5)
        return loss

    return torch.stack([optimiser.step(closure).detach() for _ in range(steps)])


SGD = functools.partial(torch.optim.SGD, lr=0.2, momentum=0.9, weight_decay=0.01)
ADAM = {"lr": 0.02, "weight_decay": 0.01}
OPTIMISERS = {
    "sgd": SGD,
    "fused sgd": functools.partial(SGD, nesterov=True, fused=True),
    "adam": functools.partial(torch.optim.Adam, **ADAM),
    "fused adam": functools.partial(torch.optim.Adam, **ADAM, amsgrad=True, fused=True),
    "adamw": functools.partial(torch.optim.AdamW, **ADAM, foreach=False),
    "fused adamw": functools.partial(torch.optim.AdamW, **ADAM, fused=True),
    "lbfgs": functools.partial(torch.optim.LBFGS, lr=0.1, max_iter=1),
    **{name: getattr(torch.optim, name) for name in ("Adadelta", "Adagrad", "Adamax", "NAdam", "RAdam", "RMSprop")},
}


@pytest.mark.parametrize("name", OPTIMISERS)
def test_a_network_trains_to_the_same_loss_as_on_the_cpu(name):
    model, x, labels = small_network(), torch.randn(24, 1, 8, 8), torch.randint(3, (24,))
    got = losses(copy.deepcopy(model).to(DEVICE), OPTIMISERS[name], x.to(DEVICE), labels.to(DEVICE))
    wanted = losses(model, OPTIMISERS[name], x, labels)
    assert wanted[-1] < wanted[0]
    assert_close(got, wanted, 1e-3)


@pytest.mark.parametrize("fused", [False, True])
def test_mixed_precision_skips_the_steps_that_overflow_and_then_learns(fused):
    model, x, labels = (
        small_network().to(DEVICE),
        torch.randn(24, 1, 8, 8).to(DEVICE),
        torch.randint(3, (24,)).to(DEVICE),
    )
    optimiser = torch.optim.AdamW(model.parameters(), 0.02, fused=fused)
    scaler = torch.amp.GradScaler("gpupool", init_scale=2.0**24)
    history = []
    for _ in range(30):
        with torch.autocast("gpupool", torch.float16):
            scores = model(x)
            loss = functional.cross_entropy(scores, labels)
        assert (scores.dtype, loss.dtype) == (torch.float16, torch.float32)
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        history.append(loss.item())
    assert history[1] == pytest.approx(history[0], rel=1e-3)
    assert history[-1] < 0.8 * history[0]
    assert scaler.get_scale() < 2.0**24


def test_bfloat16_autocast_is_near_float32():
    model, x = vit().to(DEVICE), images().to(DEVICE)
    with torch.autocast("gpupool", torch.bfloat16):
        got = model(x)
    assert got.dtype == torch.bfloat16
    assert relative_error([got], [model(x)]) < 0.03


def test_moving_a_model_keeps_its_parameters_and_their_ties():
    model = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5))
    model[1].weight = weight = model[0].weight
    model.to(DEVICE)
    assert model[0].weight is model[1].weight is weight
    assert weight.device == DEVICE
    assert model.cpu()[1].weight is weight
    assert weight.is_cpu


def test_checkpointing_draws_the_same_dropout_again():
    model, x = nn.Sequential(nn.Linear(8, 8), nn.Dropout()).to(DEVICE), torch.randn(5, 8, device=DEVICE)
    gradients = []
    for call in (model, functools.partial(checkpoint, model, use_reentrant=False)):
        torch.manual_seed(1)
        gradients.append(torch.autograd.grad(call(x).sum(), list(model.parameters())))
    assert relative_error(*gradients) < 1e-5


def test_second_derivatives_and_forward_mode():
    def derivatives(model, x):
        x = x.clone().requires_grad_()
        (slope,) = torch.autograd.grad(model(x).square().sum(), x, create_graph=True)
        second = torch.autograd.grad(slope.square().sum(), list(model.parameters()))
        return [*second, torch.func.jvp(model, (x.detach(),), (x.detach(),))[1]]

    layers = nn.Conv2d(1, 2, 3), nn.GELU(), nn.MaxPool2d(2), nn.LayerNorm(3)
    ours, reference = on_device_and_in_float64(nn.Sequential(*layers))
    x = torch.randn(2, 1, 8, 8)
    assert relative_error(derivatives(ours, x.to(DEVICE)), derivatives(reference, x.double())) < 1e-3
