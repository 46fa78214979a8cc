"""Makes imports such as `import cupy` give gpupool's stand-ins, in every Python that has this directory on PYTHONPATH.

`gpupool run` and `gpupool.install_aliases()` put the directory there, and Python imports `sitecustomize` as it starts.
That Python may be old, or have no gpupool, and most programs never import an alias. So this file stands alone, runs on
Python 3.7, and puts off every import that it can.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # importing `typing` would slow the start of every process
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from importlib.metadata import Distribution, DistributionFinder
    from types import ModuleType
    from typing import Any


class Alias:
    """How one package is replaced.

    `stand_in` is the gpupool module that replaces it. `distributions` are the names under which `importlib.metadata`
    reports the stand-in's version. `borrowed` are the subpackages that still come from the real package. `top_level`
    are the subpackages that gpupool has at its own top level, rather than inside the stand-in.
    """

    def __init__(
        self, stand_in: str, distributions: Sequence[str], borrowed: Sequence[str] = (), top_level: Sequence[str] = ()
    ) -> None:
        self.stand_in, self.distributions, self.borrowed, self.top_level = stand_in, distributions, borrowed, top_level

    def submodule(self, name: str) -> str:
        """Return the gpupool module that replaces a submodule. `name` leaves out the package, as in "cuda.runtime"."""
        return f"gpupool.{name}" if name.partition(".")[0] in self.top_level else f"{self.stand_in}.{name}"


# By the name that programs import.
ALIASES = {
    "cupy": Alias(
        stand_in="gpupool.cupy",
        distributions=("cupy", "cupy-cuda12x", "cupy-cuda13x"),
        top_level=("cuda", "exceptions", "fft", "lib", "linalg", "polynomial", "random", "testing", "typing"),
    ),
    "cupyx": Alias(stand_in="gpupool.cupyx", distributions=(), top_level=("scipy",)),
    "numba.cuda": Alias(stand_in="gpupool.numba_cuda", distributions=()),
    "onnxruntime": Alias(
        stand_in="gpupool.onnxruntime",
        distributions=("onnxruntime", "onnxruntime-gpu"),
        borrowed=("datasets", "quantization", "tools", "transformers"),
    ),
}

# Symbolic links stay unresolved: a build tree links to the sources, which have no compiled module beside them.
DIRECTORY = os.path.dirname(os.path.abspath(__file__))


def _import_stand_in(name: str, stand_in: str) -> ModuleType:
    try:
        import_module("gpupool")
    except ImportError as error:
        raise ImportError(
            f"gpupool replaces {name} in this program, but {sys.executable} cannot import gpupool ({error}). Install "
            f"gpupool's Python package for it: {sys.executable} -m pip install PATH, where PATH is gpupool's wheel or "
            "source. The Debian packages do not include it.",
            name=name,
        ) from error
    return import_module(stand_in)


class _AliasLoader:
    """Gives the module `target` a second name in sys.modules."""

    def __init__(self, target: str) -> None:
        self._target = target
        self._own_spec: ModuleSpec | None = None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        # Replacing a placeholder in exec_module would be too late for a thread that imports the name meanwhile.
        module = _import_stand_in(spec.name, self._target)
        self._own_spec = module.__spec__
        return module

    def exec_module(self, module: ModuleType) -> None:
        module.__spec__ = self._own_spec  # the import system has overwritten it with the alias's


def _alias_spec(name: str, target: str, target_spec: ModuleSpec | None) -> ModuleSpec:
    """Return a spec that loads `target` as `name`, and that tells callers of find_spec where the target's files are."""
    spec = ModuleSpec(name, _AliasLoader(target))  # type: ignore[arg-type]
    if target_spec is not None:
        spec.origin, spec.has_location = target_spec.origin, target_spec.has_location
        spec.submodule_search_locations = target_spec.submodule_search_locations
    return spec


def _find_inside(package: ModuleSpec | None, name: str) -> ModuleSpec | None:
    """Find the files of `name`, a module at any depth in `package`, without importing anything."""
    spec = package
    while spec is not None and spec.name != name:
        child = name[len(spec.name) + 1 :].partition(".")[0]
        spec = PathFinder.find_spec(f"{spec.name}.{child}", spec.submodule_search_locations or [])
    return spec


def _find_real(name: str) -> ModuleSpec | None:
    return _find_inside(PathFinder.find_spec(name.partition(".")[0]), name)


def _distribution(name: str, stand_in: str) -> Distribution:
    from importlib.metadata import Distribution  # noqa: PLC0415
    from pathlib import Path  # noqa: PLC0415

    class StandInDistribution(Distribution):
        def read_text(self, filename: str) -> str | None:
            if filename != "METADATA":
                return None
            version = _import_stand_in(name, stand_in).__version__
            return f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nSummary: Provided by {stand_in}\n"

        def locate_file(self, path: Any) -> Any:
            return Path(_import_stand_in(name, "gpupool").__path__[0], path)

    return StandInDistribution()


class _TorchLoader:
    """Loads the real PyTorch, and then makes its "cuda" mean gpupool's device."""

    def __init__(self, pytorchs: Any) -> None:
        self._pytorchs = pytorchs

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pytorchs, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._pytorchs
        device_names = _find_device_names()
        if device_names is not None:
            import ctypes  # noqa: PLC0415

            ctypes.CDLL(device_names.origin, ctypes.RTLD_GLOBAL)
        self._pytorchs.exec_module(module)
        if device_names is not None:
            _import_stand_in("torch.cuda", "gpupool_torch")
        elif "torch.cuda" in sys.modules:
            module.cuda._lazy_call(_warn_of_own_context)


def _find_device_names() -> ModuleSpec | None:
    """Find the library that must be loaded before PyTorch. It is there if gpupool-torch is installed."""
    return _find_real("gpupool_torch._device_names")


def _warn_of_own_context() -> None:
    import warnings  # noqa: PLC0415

    warnings.warn(
        "PyTorch is opening a CUDA context of its own, because gpupool-torch is not installed. To install it, run this "
        "in gpupool's source: pip install --no-build-isolation ./client/torch",
        RuntimeWarning,
        stacklevel=2,
    )


class _AliasFinder:
    """The first entry of sys.meta_path, so that it is asked before a real package can be found."""

    # This file may be loaded under two names, or from two installations, so the class does not identify the finder.
    finds_gpupool_aliases = True

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name == "gpupool":
            return self._find_gpupool()
        if name == "torch":
            spec = self._ask_other_finders(name)
            if spec is not None:
                spec.loader = _TorchLoader(spec.loader)  # type: ignore[assignment]
            return spec
        if name in ALIASES:
            stand_in = ALIASES[name].stand_in
            return _alias_spec(name, stand_in, _find_inside(self._find_gpupool(), stand_in))
        for package, alias in ALIASES.items():
            if name.startswith(f"{package}."):
                return self._find_submodule(package, alias, name[len(package) + 1 :])
            parent, _, child = name.rpartition(".")
            if parent == alias.stand_in and child in alias.borrowed and PathFinder.find_spec(name, path) is None:
                # `from onnxruntime import tools` asks for the subpackage under the stand-in's name.
                real = _find_real(f"{package}.{child}")
                return real and _alias_spec(name, real.name, real)
        return None

    def _find_submodule(self, package: str, alias: Alias, rest: str) -> ModuleSpec | None:
        name, stand_in = f"{package}.{rest}", alias.submodule(rest)
        if "." in rest and sys.modules.get(name.rpartition(".")[0]) is not sys.modules.get(stand_in.rpartition(".")[0]):
            return None  # the parent is borrowed, so its modules are found in the usual way
        spec = _find_inside(self._find_gpupool(), stand_in)
        if spec is None and rest in alias.borrowed:
            return _find_real(name)
        if spec is None and package == "numba.cuda":  # numba-cuda's own finder, which is asked next, would recurse
            raise ModuleNotFoundError(f"gpupool's {package} has no module {rest}", name=name)
        return _alias_spec(name, stand_in, spec) if spec is not None or stand_in in sys.modules else None

    def _ask_other_finders(self, name: str) -> ModuleSpec | None:
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, None)
                if spec is not None and spec.origin is not None:  # a mere directory of that name has no origin
                    return spec
        return None

    def _find_gpupool(self) -> ModuleSpec | None:
        """Find this Python's own gpupool, or else the one that contains this file."""
        # The directory above the package stays off sys.path, because it holds another environment's packages.
        above = os.path.dirname(os.path.dirname(DIRECTORY))
        spec = self._ask_other_finders("gpupool") or PathFinder.find_spec("gpupool", [above])
        return spec if spec is not None and spec.origin is not None else None

    def find_distributions(self, context: DistributionFinder.Context | None = None) -> Iterator[Distribution]:
        """Answer `importlib.metadata` by name only. Installers list directories, and must see what is really there."""
        if context is None or context.name is None or context.path != sys.path:
            return
        name = context.name.lower().replace("_", "-").replace(".", "-")
        for alias in ALIASES.values():
            if name in alias.distributions:
                yield _distribution(name, alias.stand_in)


def is_installed() -> bool:
    return any(hasattr(finder, "finds_gpupool_aliases") for finder in sys.meta_path)


def install() -> None:
    """Install the aliases in this process, unless they are installed already."""
    imported = [
        name for name in ALIASES if sys.modules.get(name) not in (None, sys.modules.get(ALIASES[name].stand_in))
    ]
    if "torch" in sys.modules and not is_installed() and _find_device_names() is not None:
        imported.append("torch.cuda")
    if imported:
        raise RuntimeError(
            f"gpupool cannot replace {imported[0]}, because the real one has been imported already. Call "
            "gpupool.install_aliases() before that import (in a notebook, restart the kernel first), or start the "
            "program with `gpupool run`."
        )
    if not is_installed():
        sys.meta_path.insert(0, _AliasFinder())  # type: ignore[arg-type,unused-ignore]


def _run_next_sitecustomize() -> None:
    """Import the user's or the distribution's `sitecustomize`, which this file hides."""
    own_entries = [(index, entry) for index, entry in enumerate(sys.path) if os.path.abspath(entry) == DIRECTORY]
    for _, entry in own_entries:
        sys.path.remove(entry)
    this_module = sys.modules.pop("sitecustomize", None)
    try:
        import_module("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        if this_module is not None:
            sys.modules.setdefault("sitecustomize", this_module)  # the import in progress needs an entry
        # Some programs make their children's PYTHONPATH from sys.path.
        for index, entry in own_entries:
            sys.path.insert(index, entry)


if __name__ == "sitecustomize":
    try:
        install()
    finally:
        _run_next_sitecustomize()
