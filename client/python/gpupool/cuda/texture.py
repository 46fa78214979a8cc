"""The classes of cupy.cuda.texture. They can be imported, but gpupool has no textures, so making one raises."""

from gpupool._errors import UnsupportedError

__all__ = [
    "CUDAarray", "ChannelFormatDescriptor", "ResourceDescriptor", "SurfaceObject", "TextureDescriptor", "TextureObject",
]  # fmt: skip


class _Unsupported:
    def __init__(self, *args: object, **kwargs: object) -> None:
        raise UnsupportedError(f"cuda.texture.{type(self).__name__}: gpupool has no textures or surfaces")


class ChannelFormatDescriptor(_Unsupported): ...


class CUDAarray(_Unsupported): ...


class ResourceDescriptor(_Unsupported): ...


class SurfaceObject(_Unsupported): ...


class TextureDescriptor(_Unsupported): ...


class TextureObject(_Unsupported): ...
