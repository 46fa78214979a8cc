"""The `gpupool` and `gpupoold` commands of a pip installation: each becomes the program inside the package."""

import os
import sys
from pathlib import Path
from typing import NoReturn


def _become(name: str) -> NoReturn:
    program = Path(__file__).parent / "bin" / name
    os.execv(program, [str(program), *sys.argv[1:]])


def gpupool() -> NoReturn:
    _become("gpupool")


def gpupoold() -> NoReturn:
    _become("gpupoold")
