"""Run torchvision's architectures as ONNX models with gpupool and with ONNX Runtime, and compare their results."""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import torch
import torchvision
from inference_crews import GPUPOOL_PYTHON, ModelCrew, error_of, fresh_daemon, peer_python
from inference_report import MOST_ERROR

NAMES = (
    "convnext_tiny", "densenet121", "efficientnet_b0", "googlenet", "lraspp_mobilenet_v3_large", "mnasnet1_0",
    "mobilenet_v2", "regnet_y_400mf", "shufflenet_v2_x1_0", "squeezenet1_1", "swin_t", "vit_b_32",
)  # fmt: skip
OPTIONS: dict[str, dict[str, object]] = {
    "googlenet": {"init_weights": True, "aux_logits": False},
    "lraspp_mobilenet_v3_large": {"weights_backbone": None},
}
INPUT_SHAPE = (1, 3, 224, 224)


def network(name: str) -> torch.nn.Module:
    """Return an architecture with seeded random weights, whose output depends on its input."""
    torch.manual_seed(0)
    model: torch.nn.Module = torchvision.models.get_model(name, weights=None, **OPTIONS.get(name, {})).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):  # some start at zero, and others fade a signal out
            torch.nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return model


def compare(name: str, path: Path, provider: str, seconds: float) -> tuple[float, float]:
    """Return gpupool's error, and its speed as a multiple of the runtime's."""
    rates, results = [], []
    with fresh_daemon(provider), ExitStack() as stack:
        for python, device in ((GPUPOOL_PYTHON, "cuda"), (peer_python(), provider)):
            crew = stack.enter_context(ModelCrew(python, device))
            crew.grow(1)
            crew.version()
            crew.load({name: str(path)})
            crew.run(name, seconds)  # the daemon captures the model meanwhile
            rates.append(crew.run(name, seconds).rate)
            results.append(crew.results(name)[0])
    return error_of(results[0], results[1]), rates[0] / rates[1]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench architectures", description=__doc__)
    parser.add_argument("--programs", help=argparse.SUPPRESS)  # scripts/bench gives it to every benchmark
    parser.add_argument("--only", nargs="+", choices=NAMES, metavar="NAME", default=NAMES, help="default: all")
    parser.add_argument("--seconds", type=float, default=0.5, help="of each warm-up and measurement; default: 0.5")
    parser.add_argument("--provider", choices=("cuda", "cpu"), default="cuda", help="cpu uses the CPU backend")
    options = parser.parse_args()
    torch.backends.mha.set_fastpath_enabled(False)
    print(f"{'':<28}{'Error':>10}{'Speed':>8}   The error may be {MOST_ERROR:g} of the difference that the input makes")
    errors = []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            path = Path(folder, "model.onnx")
            torch.onnx.export(network(name), (torch.rand(INPUT_SHAPE),), path, dynamo=False, opset_version=17)
            error, speed = compare(name, path, options.provider, options.seconds)
            print(f"{name:<28}{error:>10.1e}{speed:>8.2f}", flush=True)
            errors.append(error)
    return 0 if max(errors) <= MOST_ERROR else 1


if __name__ == "__main__":
    sys.exit(main())
