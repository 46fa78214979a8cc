"""The five stages. Each is a process that takes messages from one queue and puts them in the next.

The queues make a ring: the output stage hands each finished frame's slot back to the source.
"""

import itertools
import queue
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import clips
import numpy as np
from carriers import SLOTS, Carrier
from faces import Faces


@dataclass
class Plan:
    module: str
    carrier: Carrier
    clip: clips.Clip
    frames: int | None  # None: to the end of the file
    output: Path | None  # None: no decoding or encoding; the first few frames go round
    live: bool


class Frame(NamedTuple):
    number: int
    slot: int
    decoded_at: float
    images: tuple[Any, ...]


class Finished(NamedTuple):
    number: int
    decoded_at: float
    at: float


Tell = Callable[[Any], None]


def source(plan: Plan, free_slots: Any, outbox: Any, tell: Tell) -> None:
    video = clips.reader(plan.clip.path)
    buffers = [plan.carrier.buffer(slot) for slot in range(SLOTS)]

    def decode(into: Any) -> bool:
        found, frame = video.read(into)
        if found and frame is not into:
            raise clips.VideoError(f"the frames change size, from {into.shape} to {frame.shape}")
        return bool(found)

    if plan.output is None and not all(decode(buffer) for buffer in buffers):
        raise clips.VideoError(f"--no-codec needs a video of at least {SLOTS} frames")
    started = None
    for number in itertools.islice(itertools.count(), plan.frames):
        if started is not None:
            time.sleep(max(started + number / plan.clip.rate - time.monotonic(), 0))
        try:
            slot = free_slots.get(block=started is None)
        except queue.Empty:  # a camera would not wait either
            if plan.output is not None and not video.grab():
                break
            tell("dropped")
            continue
        if plan.output is not None and not decode(buffers[slot]):
            break
        outbox.put(Frame(number, slot, time.monotonic(), (plan.carrier.start(buffers[slot], slot),)))
        if plan.live and number == SLOTS:  # the first frame has been through, so every kernel is ready
            started = time.monotonic() - number / plan.clip.rate
    outbox.put(None)


def frames_of(inbox: Any, outbox: Any) -> Iterator[Frame]:
    yield from iter(inbox.get, None)
    outbox.put(None)


def face_to_frame(plan: Plan, frame: Frame) -> Any:
    return plan.clip.face_to_frame(frame.slot if plan.output is None else frame.number)


def align(plan: Plan, inbox: Any, outbox: Any, tell: Tell) -> None:
    faces, carrier = Faces(plan.module), plan.carrier
    for frame in frames_of(inbox, outbox):
        face = faces.align(carrier.take(frame.images[0]), face_to_frame(plan, frame))
        outbox.put(frame._replace(images=(*frame.images, carrier.give(face, frame.slot, "face"))))


def adjust(plan: Plan, inbox: Any, outbox: Any, tell: Tell) -> None:
    faces, carrier = Faces(plan.module), plan.carrier
    for frame in frames_of(inbox, outbox):
        new_face, masks = faces.adjust(carrier.take(frame.images[1]))
        made = carrier.give(new_face, frame.slot, "new face"), carrier.give(masks, frame.slot, "masks")
        outbox.put(frame._replace(images=(*frame.images, *made)))


def merge(plan: Plan, inbox: Any, outbox: Any, tell: Tell) -> None:
    faces, carrier = Faces(plan.module), plan.carrier
    for frame in frames_of(inbox, outbox):
        whole, face, new_face, masks = map(carrier.take, frame.images)
        result = faces.merge(whole, face, new_face, masks, np.linalg.inv(face_to_frame(plan, frame)))
        outbox.put(frame._replace(images=(carrier.give(result, frame.slot, "result"),)))


def output(plan: Plan, inbox: Any, free_slots: Any, tell: Tell) -> None:
    video = plan.output and clips.writer(plan.output, plan.clip)
    for frame in iter(inbox.get, None):
        image = plan.carrier.finish(frame.images[0])
        tell(Finished(frame.number, frame.decoded_at, time.monotonic()))
        if video:
            video.write(image)
        free_slots.put(frame.slot)
    if video:
        video.release()


STAGES = (source, align, adjust, merge, output)
