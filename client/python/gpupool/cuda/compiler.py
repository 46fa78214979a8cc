"""The name that programs take from cupy.cuda.compiler."""

from gpupool._errors import CompileError as CompileException

__all__ = ["CompileException"]
