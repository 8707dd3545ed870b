"""The bounded buffer between capture and inference, which also keeps the stream's time."""

import threading
import time
from collections import deque
from typing import NamedTuple

import numpy as np

from curation.audio import Samples

CAPACITY_S = 20.0


class Block(NamedTuple):
    samples: Samples  # Mono.
    rate_hz: int
    number: int  # A jump in the numbers means that audio is missing.
    start_s: float  # Since listening began, missing audio included.
    wall_s: float  # The same moment, in Unix time.
    parts: int = 1  # The written blocks that were joined in it.

    def follows(self, other: "Block") -> bool:
        return self.number == other.number + other.parts

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate_hz

    @property
    def end_s(self) -> float:
        return self.start_s + self.duration_s


class Ring:
    """One thread writes and one takes. Each block carries its time, so a loss moves no other."""

    def __init__(self, capacity_s: float = CAPACITY_S) -> None:
        self.overruns = 0
        self.dropped_s = 0.0
        self.problem: str | None = None  # Why the source gives nothing, if it knows.
        self.closed = threading.Event()
        self._capacity_s = capacity_s
        self._changed = threading.Condition(threading.Lock())
        self._blocks: deque[Block] = deque()
        self._held_s = self._wanted_s = 0.0
        self._is_overrunning = False
        self._number = 0
        # Time is a count of samples from the last gap, as a sum of durations would drift.
        self._origin_s, self._samples, self._rate_hz = 0.0, 0, 1

    @property
    def position_s(self) -> float:
        """Where the next block will start."""
        return self._origin_s + self._samples / self._rate_hz

    def write(self, samples: Samples, rate_hz: int, wall_s: float | None = None) -> None:
        """Never waits: when full, it drops the oldest audio. By default the samples end now."""
        if rate_hz != self._rate_hz:
            self.skip(0.0)
            self._rate_hz = rate_hz
        duration_s = len(samples) / rate_hz
        wall_s = time.time() - duration_s if wall_s is None else wall_s
        block = Block(samples, rate_hz, self._number, self.position_s, wall_s)
        self._number += 1
        self._samples += len(samples)
        with self._changed:
            while not self._has_room(duration_s):
                self._drop_oldest()
            self._blocks.append(block)
            self._held_s += duration_s
            if self._has_enough():
                self._changed.notify()

    def write_when_room(self, samples: Samples, rate_hz: int, wall_s: float | None = None) -> None:
        """For a source that can wait, and so need lose nothing."""
        if not self._has_room(len(samples) / rate_hz):
            with self._changed:
                self._changed.wait_for(lambda: not self._blocks or self.closed.is_set())
        if not self.closed.is_set():
            self.write(samples, rate_hz, wall_s)

    def skip(self, missing_s: float, *, is_overrun: bool = False) -> None:
        """Account for audio that never reached the ring."""
        self._origin_s, self._samples = self.position_s + missing_s, 0
        self._number += 1
        if is_overrun:
            self.overruns += 1
            self.dropped_s += missing_s

    def take(self, timeout_s: float, wanted_s: float = 0.0) -> list[Block] | None:
        """All that is held, which may be nothing after a timeout. None once closed and empty.

        It sleeps until there are `wanted_s` of audio, and joins those into the first block.
        """
        with self._changed:
            self._wanted_s = wanted_s
            self._changed.wait_for(lambda: self._has_enough() or self.closed.is_set(), timeout_s)
            if not self._blocks and self.closed.is_set():
                return None
            blocks = list(self._blocks)
            self._blocks.clear()
            self._held_s, self._is_overrunning = 0.0, False
            self._changed.notify()
        return _with_first_joined(blocks, wanted_s)

    def close(self) -> None:
        """From either side: no more will be written."""
        with self._changed:
            self.closed.set()
            self._changed.notify_all()

    def _has_enough(self) -> bool:
        return bool(self._blocks) and self._held_s >= self._wanted_s

    def _has_room(self, duration_s: float) -> bool:
        return not self._blocks or self._held_s + duration_s <= self._capacity_s

    def _drop_oldest(self) -> None:
        dropped_s = self._blocks.popleft().duration_s
        self._held_s -= dropped_s
        self.dropped_s += dropped_s
        self.overruns += not self._is_overrunning
        self._is_overrunning = True


def _with_first_joined(blocks: list[Block], wanted_s: float) -> list[Block]:
    """As many as make `wanted_s`, and never across a gap."""
    parts = blocks[:1]
    for block in blocks[1:]:
        if block.start_s - parts[0].start_s >= wanted_s or not block.follows(parts[-1]):
            break
        parts.append(block)
    if len(parts) < 2:
        return blocks
    samples = np.concatenate([it.samples for it in parts])
    return [parts[0]._replace(samples=samples, parts=len(parts)), *blocks[len(parts) :]]
