"""The pipeline's arithmetic, for any module that is like NumPy."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

FACE = 224  # the side of an aligned face, in pixels
TILE = 7
NDIMAGE = {"gpupool": "gpupool.ndimage", "cupy": "cupyx.scipy.ndimage", "numpy": "scipy.ndimage"}
# From linear BGR to XYZ over the D65 white point.
TO_XYZ = np.array(
    [[0.189828, 0.376219, 0.433953], [0.072169, 0.715160, 0.212671], [0.872766, 0.109477, 0.017758]], "f4"
)

Matrix = NDArray[np.float64]  # 3x3, for (y, x, 1)


class Faces:
    """Images are BGR bytes, in the module's own arrays. No method waits for the device."""

    def __init__(self, module: str) -> None:
        self.xp: Any = importlib.import_module(module)
        self.ndi: Any = importlib.import_module(NDIMAGE[module])
        self.to_xyz, self.to_bgr = self.xp.asarray(TO_XYZ.T), self.xp.asarray(np.linalg.inv(TO_XYZ).T)
        y, x = np.ogrid[:FACE, :FACE]
        discs = [np.hypot(y - 112, x - centre) < 90 for centre in (104, 120)]
        self.discs = self.xp.asarray(np.stack(discs).astype("u1") * 255)
        tile = np.pad(np.ones((TILE - 1, TILE - 1), "f4"), (0, 1), constant_values=0.75)
        self.tile = self.xp.asarray(tile.reshape(TILE, 1, TILE, 1))

    def warp(self, planes: list[Any], to_source: Matrix, shape: tuple[int, ...], mode: str) -> list[Any]:
        matrix = self.xp.asarray(to_source[:2])
        return [self.ndi.affine_transform(plane, matrix, output_shape=shape, order=1, mode=mode) for plane in planes]

    def align(self, frame: Any, face_to_frame: Matrix) -> Any:
        """Cut the face out, upright."""
        planes = [frame[..., channel] for channel in range(3)]
        return self.xp.stack(self.warp(planes, face_to_frame, (FACE, FACE), "nearest"), -1)

    def adjust(self, face: Any) -> tuple[Any, Any]:
        """Stand in for a model: return a new face, which is a mosaic of the old, and a mask for each."""
        smooth = self.ndi.gaussian_filter(face.astype("f4"), (1, 1, 0))
        tiles = smooth.reshape(FACE // TILE, TILE, FACE // TILE, TILE, 3).mean((1, 3), keepdims=True)
        return (tiles * self.tile).reshape(face.shape).astype("u1"), self.discs

    def merge(self, frame: Any, face: Any, new_face: Any, masks: Any, frame_to_face: Matrix) -> Any:
        """Paste the new face over the old, in the old one's colours and with a soft edge."""
        xp = self.xp
        mask = self.soften(unit(masks[0]) * unit(masks[1]) > 0.5)
        matched = self.match_colours(unit(new_face), unit(face), (mask >= 0.5)[..., None])
        planes = [mask, *(matched[..., channel] for channel in range(3))]
        weight, *layer = self.warp(planes, frame_to_face, frame.shape[:2], "grid-constant")
        weight = xp.clip(weight, 0, 1)[..., None]
        return (xp.clip(unit(frame) * (1 - weight) + xp.stack(layer, -1) * weight, 0, 1) * 255 + 0.5).astype("u1")

    def soften(self, mask: Any) -> Any:
        wide = self.ndi.binary_erosion(self.ndi.binary_erosion(self.xp.pad(mask, FACE))).astype("f4")
        band = FACE + 12
        wide[:band] = wide[-band:] = wide[:, :band] = wide[:, -band:] = 0
        return self.ndi.gaussian_filter(wide, 6.25, mode="constant", truncate=2)[FACE:-FACE, FACE:-FACE]

    def match_colours(self, image: Any, model: Any, inside: Any) -> Any:
        lab = self.lab(image)
        have, want = lab * inside, self.lab(model) * inside
        gain = want.std((0, 1)) / self.xp.maximum(have.std((0, 1)), 1e-6)  # a black frame has no spread
        return self.bgr((lab - have.mean((0, 1))) * gain + want.mean((0, 1)))

    def lab(self, bgr: Any) -> Any:
        xp = self.xp
        xyz = xp.where(bgr > 0.04045, ((bgr + 0.055) / 1.055) ** 2.4, bgr / 12.92) @ self.to_xyz
        f = xp.where(xyz > 0.008856, xp.cbrt(xyz), 7.787 * xyz + 16 / 116)
        return xp.stack([116 * f[..., 1] - 16, 500 * (f[..., 0] - f[..., 1]), 200 * (f[..., 1] - f[..., 2])], -1)

    def bgr(self, lab: Any) -> Any:
        xp = self.xp
        fy = (lab[..., 0] + 16) / 116
        f = xp.stack([fy + lab[..., 1] / 500, fy, fy - lab[..., 2] / 200], -1)
        linear = xp.clip(xp.where(f > 0.206893, f**3, (f - 16 / 116) / 7.787) @ self.to_bgr, 0, 1)
        return xp.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)


def unit(image: Any) -> Any:
    return image.astype("f4") / 255
