"""What `gpupool run` does, for a program that is running already."""

import os

from gpupool._startup import sitecustomize

__all__ = ["install_aliases"]


def install_aliases() -> None:
    """Make imports such as `import cupy` give gpupool's stand-ins, in this process and in its later children.

    Raises RuntimeError, and changes nothing, if a real package has been imported already. A second call is harmless.
    """
    directory = sitecustomize.DIRECTORY
    if os.pathsep in directory:
        raise RuntimeError(f"PYTHONPATH cannot name {directory}, which contains {os.pathsep!r}: move gpupool elsewhere")
    sitecustomize.install()
    path = os.environ.get("PYTHONPATH")
    if not path:
        os.environ["PYTHONPATH"] = directory
    elif path.split(os.pathsep)[0] != directory:
        os.environ["PYTHONPATH"] = directory + os.pathsep + path
