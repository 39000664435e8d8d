"""What the writers of sample datasets share."""

import io
import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oven.sources.samples.content import Label

_WIDTH, _HEIGHT = 160, 120


@dataclass(frozen=True)
class Sample:
    folder: Path
    labels: list[Label]
    photos_each: int
    draw: bool

    def photos(self, *splits: str) -> Iterator[tuple[int, int, Label, str]]:
        """(photo number, class number, label, split), from 1. The first split gets most."""
        turns = [splits[0]] * 3 * (len(splits) - 1) + list(splits[1:]) or [splits[0]]
        for place, label in enumerate(self.labels):
            for copy in range(self.photos_each):
                number = place * self.photos_each + copy + 1
                yield number, place + 1, label, turns[-1 - copy % len(turns)]

    def write(self, name: str, data: bytes) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)

    def lines(self, name: str, lines: Iterable[str]) -> None:
        self.write(name, "".join(f"{line}\n" for line in lines).encode())

    def json(self, name: str, value: object) -> None:
        self.write(name, json.dumps(value).encode())

    def matlab(self, name: str, **variables: Any) -> None:
        from scipy.io import savemat

        file = io.BytesIO()
        savemat(file, variables)
        # The first 116 bytes are free text, in which SciPy puts the time.
        self.write(name, b"MATLAB 5.0 MAT-file".ljust(116) + file.getvalue()[116:])

    def picture(self, name: str, caption: str, scene: str = "") -> None:
        """Files with the same `scene` show the same picture."""
        if self.draw:
            self.write(name, draw_picture(scene or name, caption))


def draw_picture(scene: str, caption: str) -> bytes:
    from PIL import Image, ImageDraw

    chance = random.Random(scene)

    def colour() -> tuple[int, ...]:
        return tuple(chance.randrange(256) for _ in range(3))

    picture = Image.new("RGB", (_WIDTH, _HEIGHT), colour())
    pen = ImageDraw.Draw(picture)
    for _ in range(24):
        x, y, size = chance.randrange(_WIDTH), chance.randrange(_HEIGHT), chance.randrange(8, 32)
        chance.choice([pen.ellipse, pen.rectangle])(
            (x - size, y - size, x + size, y + size), colour()
        )
    pen.text((4, 4), caption, "white", stroke_width=1, stroke_fill="black")
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=85)
    return file.getvalue()
