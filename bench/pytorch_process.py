"""One process of pytorch.py: an ordinary PyTorch program that knows nothing of gpupool."""

import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import torch
import torchvision
import transformers
from crews import inherited_pipe, repeat

CLASSES = 1000
NETWORKS: dict[str, Callable[[], Any]] = {
    "resnet18": torchvision.models.resnet18,
    "mobilenet_v3": torchvision.models.mobilenet_v3_large,
    "vit_b_16": torchvision.models.vit_b_16,
    "bert": lambda: transformers.BertForSequenceClassification(transformers.BertConfig(num_labels=CLASSES)),
}


class Network:
    """Every process makes the same weights and inputs, on the CPU. Each job ends with a result on the host."""

    def __init__(self, name: str, batch: int, trains: bool, device: str) -> None:
        torch.manual_seed(0)
        self.model = NETWORKS[name]()
        if name == "vit_b_16":
            torch.nn.init.normal_(self.model.heads.head.weight, std=0.02)  # zeros would hide any error
        self.model.to(device).train(trains)
        self.input = (torch.randint(30000, (batch, 128)) if name == "bert" else torch.randn(batch, 3, 224, 224)).to(
            device
        )
        self.labels = torch.randint(CLASSES, (batch,)).to(device)
        self.optimiser = torch.optim.AdamW(self.model.parameters(), 1e-5) if trains else None

    def scores(self) -> Any:
        output = self.model(self.input)
        return getattr(output, "logits", output)

    def job(self) -> Any:
        if self.optimiser is None:
            with torch.inference_mode():
                return self.scores().cpu().numpy()
        self.optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(self.scores(), self.labels)
        loss.backward()
        self.optimiser.step()
        return loss.detach().cpu().numpy()


def serve(pipe: Connection, device: str) -> None:
    torch.set_num_threads(1)
    while True:
        answer: Any = None
        match pipe.recv():
            case ("load", name, batch, trains):
                network = result = None  # so that their memory is free first
                if device == "cuda":
                    torch.cuda.empty_cache()
                network = Network(name, batch, trains, device)
            case ("result",):
                answer = result
            case (_, start, seconds) if network:  # from Crew.run
                *answer, result = repeat(network.job, start, seconds)
            case order:
                raise ValueError(f"{order!r} is not an order")
        pipe.send([answer])


if __name__ == "__main__":
    serve(inherited_pipe(int(sys.argv[1])), sys.argv[2])
