"""One process of inference.py's crews: `inference_process.py DESCRIPTOR cuda|cpu` obeys the orders on that pipe.

It is an ordinary ONNX Runtime program. It uses gpupool's runtime only if `gpupool run` starts it.
"""

import sys
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import onnxruntime
from crews import inherited_pipe, repeat
from inference_probe import PROVIDERS, require_provider
from numpy.typing import NDArray

Outputs = list[NDArray[Any]]
FRAME_SECONDS = 1 / 30
# The others' inputs go up to 1. The swapper's random weights shrink a signal, so a small input would hardly show.
LARGEST_INPUT = {"yunet": 255, "swapper": 255}


def bind(session: Any, device: str, shapes: Sequence[Sequence[int]]) -> Callable[[NDArray[Any]], Outputs]:
    """Return a function like `session.run` that uses fixed buffers on the device, as a CUDA graph requires."""
    allocate, binding = onnxruntime.OrtValue.ortvalue_from_shape_and_type, session.io_binding()
    (source,) = session.get_inputs()
    bound_input = allocate(source.shape, np.float32, device, 0)
    bound_outputs = [allocate(list(shape), np.float32, device, 0) for shape in shapes]
    binding.bind_ortvalue_input(source.name, bound_input)
    for output, value in zip(session.get_outputs(), bound_outputs, strict=True):
        binding.bind_ortvalue_output(output.name, value)

    def run(values: NDArray[Any]) -> Outputs:
        bound_input.update_inplace(values)
        session.run_with_iobinding(binding)
        outputs = [value.numpy() for value in bound_outputs]
        return [output.copy() for output in outputs] if device == "cpu" else outputs  # there, `numpy` gives a view

    return run


class Model:
    """A session that has run once. With `graph_shapes`, its outputs' shapes, it uses the runtime's own CUDA graph."""

    def __init__(self, name: str, path: str, device: str, graph_shapes: Sequence[Sequence[int]] | None) -> None:
        options = {"enable_cuda_graph": "1"} if graph_shapes and device == "cuda" else {}
        session = onnxruntime.InferenceSession(path, providers=[(PROVIDERS[device], options)])
        require_provider(session, device)
        (source,) = session.get_inputs()
        input_name, rng, largest = source.name, np.random.default_rng(0), LARGEST_INPUT.get(name, 1)
        self.timed_input, self.other_input = (rng.random(source.shape, "f4") * top for top in (largest, largest / 4))
        self.run: Callable[[NDArray[Any]], Outputs] = (
            bind(session, device, graph_shapes)
            if graph_shapes
            else lambda values: session.run(None, {input_name: values})
        )
        self.last_outputs = self.job()

    def job(self) -> Outputs:
        return self.run(self.timed_input)


def frame_times(model: Model, pipe: Connection) -> list[float]:
    """Run at 30 frames a second until the next order. Return each frame's seconds, from when it was due."""
    start = time.monotonic()
    times: list[float] = []
    while not times or not pipe.poll():
        due = start + len(times) * FRAME_SECONDS
        time.sleep(max(due - time.monotonic(), 0))
        model.job()
        times.append(time.monotonic() - due)
    return times


def serve(pipe: Connection, device: str) -> None:
    models: dict[str, Model] = {}
    while True:
        answer: Any = None
        match pipe.recv():
            case ("identify",):
                answer = onnxruntime.InferenceSession.__module__, onnxruntime.__version__
            case ("load", paths, graph_shapes):
                models |= {name: Model(name, path, device, graph_shapes.get(name)) for name, path in paths.items()}
            case ("results", name):
                answer = models[name].last_outputs, models[name].run(models[name].other_input)
            case ("realtime",):
                __import__("gpupool").priority("realtime")
            case ("start frames", name):
                pipe.send([None])
                times = frame_times(models[name], pipe)
                continue
            case ("stop frames",):
                answer = times
            case (name, start, seconds):  # from Crew.run
                *answer, models[name].last_outputs = repeat(models[name].job, start, seconds)
            case order:
                raise ValueError(f"{order!r} is not an order")
        pipe.send([answer])


if __name__ == "__main__":
    serve(inherited_pipe(int(sys.argv[1])), sys.argv[2])
