"""Video files, and where the face is in them."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from faces import FACE, Matrix


class VideoError(Exception):
    pass


def placement(y: float, x: float, side: float, turn: float = 0) -> Matrix:
    """Return the matrix from an aligned face to a square of a picture, given by its centre, side and angle."""
    cos, sin = math.cos(turn) * side / FACE, math.sin(turn) * side / FACE
    middle = (FACE - 1) / 2
    return np.array([[cos, -sin, y - (cos - sin) * middle], [sin, cos, x - (sin + cos) * middle], [0, 0, 1]])


@dataclass
class Clip:
    path: Path
    height: int
    width: int
    rate: float
    length: int  # 0 if the file does not say
    square: tuple[float, float, float] | None  # the face's x, y and side; None if it moves as make() moves it

    def face_to_frame(self, index: int) -> Matrix:
        if self.square is not None:
            x, y, side = self.square
            return placement(y, x, side)
        t = index / self.rate
        y, x = self.height * (0.42 + 0.06 * math.sin(1.7 * t)), self.width * (0.5 + 0.2 * math.sin(1.1 * t))
        return placement(y, x, self.height * (0.42 + 0.08 * math.sin(0.8 * t)), 0.25 * math.sin(2.3 * t))


# OpenCV is imported only where it is used, so that the stages in the middle do not carry it.
def reader(path: Path) -> Any:
    import cv2  # noqa: PLC0415

    if not path.is_file():
        raise VideoError(f"there is no file {str(path)!r}")
    return cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)


def writer(path: Path, clip: Clip) -> Any:
    import cv2  # noqa: PLC0415

    path.parent.mkdir(parents=True, exist_ok=True)
    code = cv2.VideoWriter.fourcc(*"mp4v")
    video = cv2.VideoWriter(str(path.resolve()), cv2.CAP_FFMPEG, code, clip.rate, (clip.width, clip.height))
    if not video.isOpened():
        raise VideoError(f"cannot write {str(path)!r} as MPEG-4; its name should end in .mp4, .mkv or .avi")
    return video


def inspect(path: Path, square: tuple[float, float, float] | None) -> Clip:
    """Describe the user's file. Unless told, the face is taken to be in the middle."""
    import cv2  # noqa: PLC0415

    video = reader(path)
    found, frame = video.read()
    if not found:
        raise VideoError(f"cannot read {str(path)!r} as a video")
    height, width, _ = frame.shape
    rate, length = video.get(cv2.CAP_PROP_FPS), max(int(video.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
    square = square or (width / 2, height * 0.45, min(height, width) * 0.6)
    return Clip(path, height, width, rate if 0 < rate <= 1000 else 30, length, square)


def make(path: Path, width: int, height: int, length: int) -> Clip:
    """Write a video of a portrait that moves along known matrices."""
    import cv2  # noqa: PLC0415
    from skimage import data  # noqa: PLC0415

    portrait = np.ascontiguousarray(data.astronaut()[..., ::-1])  # Eileen Collins, by NASA; public domain
    face_to_portrait = placement(118, 225, 135)
    clip = Clip(path, height, width, 30, length, None)
    video = writer(path, clip)
    for index in range(length):
        to_frame = clip.face_to_frame(index) @ np.linalg.inv(face_to_portrait)
        video.write(cv2.warpAffine(portrait, to_frame[1::-1, [1, 0, 2]], (width, height), borderValue=(48, 40, 36)))
    video.release()
    return clip
