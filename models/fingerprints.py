"""What a model file knows of its training frames: enough to recognise one, and too little to draw it."""

import hashlib
import secrets
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ..thermal.profile.scene import Scene
from ..thermal.profile.sketch import BITS, distances, reaches, sketches_of
from ..thermal.recipe import Levels

_SKETCH_BYTES = BITS // 8


class Fingerprints(BaseModel):
    model_config = ConfigDict(frozen=True)

    salt: str
    digests: tuple[str, ...] = Field(repr=False)
    """Sorted. They find a frame whose levels are exactly a training frame's."""
    complete: bool = True
    """False for an adopted model, of whose training frames we saw only the reference."""
    sketches: str = Field(default="", repr=False)
    """In hexadecimal and sorted: each frame's sketch, then a byte for how far a copy may differ."""

    @classmethod
    def of(cls, scenes: Iterable[Scene], complete: bool = True, subjects: Sequence[object] = ()) -> Self:
        """Without `subjects`, each frame counts as another subject's."""
        scenes, salt = list(scenes), secrets.token_hex(16)
        digests = tuple(sorted({fingerprint(scene.levels, salt) for scene in scenes}))
        return cls(salt=salt, digests=digests, complete=complete).with_sketches(scenes, subjects)

    def with_sketches(self, scenes: Sequence[Scene], subjects: Sequence[object] = ()) -> Self:
        frames = [sketches_of(scene.levels, scene.masked) for scene in scenes]
        allowed = reaches(frames, subjects or range(len(frames)))
        rows = (forms[0].tobytes() + reach.tobytes() for forms, reach in zip(frames, allowed, strict=True))
        return self.model_copy(update={"sketches": b"".join(sorted(rows)).hex()})

    @property
    def finds_copies(self) -> bool:
        """Whether every frame that it knows is also found once rounded or drawn as a picture."""
        return len(self.sketches) >= len(self.digests) * 2 * (_SKETCH_BYTES + 1)

    def holds(self, scene: Scene) -> bool:
        digest = fingerprint(scene.levels, self.salt)
        at = bisect_left(self.digests, digest)
        if self.digests[at : at + 1] == (digest,):
            return True
        rows = np.frombuffer(bytes.fromhex(self.sketches), np.uint8).reshape(-1, _SKETCH_BYTES + 1)
        apart = distances(sketches_of(scene.levels, scene.masked), rows[:, :-1].copy())
        return bool((apart <= rows[:, -1]).any())


def fingerprint(levels: Levels, salt: str) -> str:
    """Of the levels, so that the same frame matches in any file format."""
    return hashlib.sha256(f"{salt}{levels.shape}".encode() + levels.tobytes()).hexdigest()[:16]
