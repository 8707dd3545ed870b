"""A scene: everything needed to render one clip, as a small record that survives JSON.

The road runs along x, y crosses it, and z is up. Time 0 is the clip's first frame. Each default
turns its effect off. Fine detail (harmonics, a look-alike's notes, the reverberation's taps)
follows from the seeds.
"""

from typing import Annotated, Literal, get_args

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from curation.core.config import Config
from curation.synth.ranges import Share
from curation.synth.signals import Pattern, Timbre

MIN_DURATION_S, MAX_DURATION_S = 0.05, 600
MAX_SPEED_M_S = 100
MIN_DISTANCE_M, MAX_DISTANCE_M = 0.5, 2000
MAX_REVERB_S = 5
MAX_PEAK = 0.9

UsualLookAlike = Literal[
    "horn", "beeper", "alarm", "bell", "melody", "engine", "call", "whine", "hum"
]
LookAlikeName = Literal[
    UsualLookAlike, "air-horn", "howl", "run-down", "scream", "squeal", "traction", "tram"
]
USUAL_LOOK_ALIKES: tuple[LookAlikeName, ...] = get_args(UsualLookAlike)
LOOK_ALIKES: tuple[LookAlikeName, ...] = get_args(LookAlikeName)
Enclosure = Literal["cabin", "trunk"]
Velocity = Annotated[float, Field(ge=-MAX_SPEED_M_S, le=MAX_SPEED_M_S)]


class Mode(Config):
    """A signal as one siren plays it."""

    signal: str
    pattern: Pattern
    tones_hz: tuple[NonNegativeFloat, ...]
    lengths_s: tuple[PositiveFloat, ...]
    phase: Share = 0  # How far through its cycle it is at time 0.
    bend: float = 0  # A sweep is straight at 0; at 3 it slows as a charging capacitor does.
    hold: NonNegativeFloat = 0  # A sweep overshoots by this share, so it rests at the top.
    from_s: float | None = None  # When the siren switches to it; None for the first mode.


class Siren(Config):
    modes: tuple[Mode, ...] = Field(min_length=1)
    timbre: Timbre = "plain"
    is_rough: bool = False


class LookAlike(Config):
    look_alike: LookAlikeName


class Recording(Config):
    """A user's dry recording, played in a loop. Its samples are passed to `render_scene`."""

    recording_id: str


class Loudspeaker(Config):
    """A horn or loudspeaker: the band that it passes, and the depth of its resonances."""

    low_hz: NonNegativeFloat
    high_hz: PositiveFloat
    ripple_db: NonNegativeFloat


class Emitter(Config):
    """A sound on a straight, steady course."""

    sound: Siren | LookAlike | Recording
    seed: NonNegativeInt = 0
    speed_m_s: Velocity
    closest_m: float = Field(ge=MIN_DISTANCE_M, le=MAX_DISTANCE_M)  # Across the road.
    closest_s: float  # When it draws level with the listener.
    height_m: NonNegativeFloat = 1.5
    level_db: float = 0  # Its peak 1 m away, relative to full scale.
    start_s: float | None = None  # When it is switched on and off, by its own clock.
    stop_s: float | None = None
    loudspeaker: Loudspeaker | None = None


class Microphone(Config):
    """A position that moves with the listener."""

    x_m: float = Field(default=0, ge=-MAX_DISTANCE_M, le=MAX_DISTANCE_M)
    y_m: float = Field(default=0, ge=-MAX_DISTANCE_M, le=MAX_DISTANCE_M)
    height_m: float = Field(default=1.5, ge=0, le=MAX_DISTANCE_M)
    inside: Enclosure | None = None


class Wall(Config):
    """A row of house fronts along the road."""

    y_m: float
    reflection: Share


class Reverb(Config):
    decay_s: float = Field(ge=0.1, le=MAX_REVERB_S)  # The time to fall by 60 dB.
    level_db: float  # Relative to the direct sound of a distant source.


class Scene(Config):
    duration_s: float = Field(ge=MIN_DURATION_S, le=MAX_DURATION_S)
    seed: NonNegativeInt = 0
    emitters: tuple[Emitter, ...] = Field(min_length=1)
    microphones: tuple[Microphone, ...] = Field(default=(Microphone(),), min_length=1)
    listener_speed_m_s: Velocity = 0
    spreading: bool = True
    humidity_percent: Annotated[float, Field(gt=0, le=100)] | None = None  # None: no absorption.
    ground_reflection: Share = 0
    walls: tuple[Wall, ...] = ()
    reverb: Reverb | None = None
    turbulence_db: NonNegativeFloat = 0
    muffled_above_hz: PositiveFloat | None = None  # Buildings in the way.

    def to_json(self) -> str:
        """Compact JSON, which `Scene.model_validate_json` reads back."""
        return self.model_dump_json(exclude_defaults=True)
