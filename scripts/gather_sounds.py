"""Gather the audio that the `siren-*` recipes read. All of it is freely licensed.

    apt-get install fluidsynth
    SIRENKIT_DATA=corpora python scripts/gather_sounds.py

It needs Debian 12, whose packages it downloads and unpacks without installing them.
"""

import csv
import io
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile

from curation.audio.convert import downmix, resample
from curation.audio.decode import AUDIO_SUFFIXES, read_audio
from curation.audio.types import Samples
from curation.core.errors import AudioError
from curation.core.seeds import rng_for
from curation.io.locations import cache_folder, data_folder
from curation.synth.reverb import reverberate
from curation.synth.scene import Reverb

OUT = Path("out/siren-sounds-audio")
RATE_HZ = 16_000
SEED = 1
MUSIC_S, REEL_S, SOLO_S, EFFECT_S = 48, 48, 24, 12
SOUND_FONT = "usr/share/sounds/sf2/FluidR3_GM.sf2"
MELODIC_PROGRAMS = range(115)  # General MIDI's later ones are drums and effects.
SCALES = ([0, 2, 4, 5, 7, 9, 11], [0, 2, 3, 5, 7, 8, 10], [0, 3, 5, 6, 7, 10])
# These hold sirens, or may.
LEFT_OUT = re.compile(r"FireStation|Health|firetruck|suddendeath|distant_cars")
# Where a sound begins, inside a game's archive.
PACKED_SOUND = re.compile(rb"OggS\x00\x02|RIFF....WAVE", re.DOTALL)
ARCHIVES = (".rcc", ".cat")


@dataclass(frozen=True)
class Package:
    name: str
    label: str
    licence: str
    paths: str = ""  # A pattern for the files to take.
    most_files: int = 400


PACKAGES = [
    Package("asterisk-moh-opsound-wav", "music", "CC BY-SA 3.0"),
    Package("drascula-music", "music", "Drascula licence"),
    Package("fretsonfire-songs-sectoid", "music", "MIT", "guitar|song.ogg"),
    Package("hedgewars-data", "music", "GPL-2 or GFDL-1.3", "/Music/"),
    Package("hyperrogue-music", "music", "CC BY-SA 3.0", "/music/"),
    Package("planetblupi-music-ogg", "music", "GPL-3+"),
    Package("wesnoth-1.16-music", "music", "GPL-2+"),
    Package("fillets-ng-data-nl", "speech", "GPL-2+", most_files=100),
    Package("hedgewars-data", "speech", "GPL-2 or GFDL-1.3", "/voices/", 600),
    Package("ktuberling-data", "speech", "GPL-2+", most_files=500),
    Package("tuxpaint-stamps-default", "speech", "GPL-2", "_desc"),
    Package("hedgewars-data", "effects", "GPL-2 or GFDL-1.3", "/Sounds/[^/]*$"),
    Package("lincity-ng-data", "effects", "GPL-2+ or CC BY-SA 2.0", "/sounds/"),
    Package("lomiri-sounds", "effects", "CC BY-SA 3.0, CC BY or CC0"),
    Package("scratch", "effects", "CC BY-SA 3.0", "/Sounds/"),
    Package("sonic-pi-samples", "effects", "CC0", "/samples/"),
    Package("tuxpaint-stamps-default", "effects", "GPL-2", "^(?!.*(_desc|symbols))"),
    Package("btanks-data", "games", "GPL-2+", "/sounds/"),
    Package("colobot-common-sounds", "games", "GPL-3+", "/sounds/"),
    Package("gcompris-qt-data", "games", "GPL-3+, CC BY-SA, CC BY or CC0", "farm|-sound.rcc"),
    Package("openttd-opensfx", "games", "CC BY-SA 3.0"),
    Package("simutrans-pak64", "games", "Artistic-1.0"),
    Package("gcompris-qt-data", "players", "GPL-3+, CC BY-SA, CC BY or CC0", "instrum|_music"),
    Package("lmms-common", "effects", "GPL-2+", "/(effects|instruments|misc|stringsnpads)/"),
    Package("qabcs-data", "effects", "GPL-3+", "/noises/"),
    Package("searchandrescue-data", "effects", "GPL-2+", "/sounds/"),
    Package("etw-data", "games", "GPL-2+", "/(crowd|intro|snd)/"),
    Package("megaglest-data", "games", "CC BY-SA 3.0", "/techs/(?!.*/music/)", 700),
    Package("planetblupi-common", "games", "GPL-3+", "/sound/en/"),
    Package("wesnoth-1.16-data", "games", "GPL-2+", "/sounds/"),
    Package("megaglest-data", "ambience", "CC BY-SA 3.0", "/tilesets/"),
    Package("redeclipse-data", "ambience", "CC BY-SA 3.0 or CC BY 3.0", "/ambience/"),
]
# Each file is one siren, and sometimes an air horn.
SIRENS = [
    Package("lincity-ng-data", "sirens", "GPL-2+ or CC BY-SA 2.0", "FireStation3|Health[34]"),
    Package("micropolis-data", "sirens", "GPL-3+", "/siren"),
    Package("scorched3d-data", "sirens", "GPL-2+", "firetruck|policecar"),
    Package("tuxpaint-stamps-default", "sirens", "GPL-2", "firetruck.ogg"),
]

Recording = tuple[str, str, str, Samples]  # Label, name, licence and audio.


def main() -> None:
    corpora = data_folder() or sys.exit("Set SIRENKIT_DATA to the folder that holds ambience/.")
    tables = defaultdict(lambda: [["path", "label", "group", "licence"]])
    for label, name, licence, samples in recordings(corpora):
        group = f"{label}/{name}"
        (OUT / label).mkdir(parents=True, exist_ok=True)
        soundfile.write(OUT / f"{group}.flac", with_peak(samples, 0.7), RATE_HZ)
        tables[label].append([f"{group}.flac", label, group, licence])
    for label, rows in tables.items():
        with (OUT / f"{label}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
    shutil.copytree(
        corpora / "sesa", OUT / "sesa", copy_function=shutil.copyfile, dirs_exist_ok=True
    )


def recordings(corpora: Path) -> Iterator[Recording]:
    # Those that begin with c, h or s are kept for evaluation.
    for path in sorted(corpora.glob("ambience/[!chs]*.ogg")):
        yield "ambience", path.stem, "Pixabay licence, CC0 or CC BY", read(path)
    for number, reel in enumerate(reels(sorted(corpora.glob("voices/cry/*.ogg")))):
        yield "cries", str(number), "ODbL", sometimes_distant(reel, f"cries-{number}")
    for package in PACKAGES:
        print(package.name, package.label, file=sys.stderr)
        for number, samples in enumerate(package_audio(package)):
            name = f"{package.name}-{number}"
            yield package.label, name, package.licence, sometimes_distant(samples, name)
    for package in SIRENS:
        for path in files_of(package):
            name = f"{package.name.partition('-')[0]}-{path.stem.lower()}"
            yield package.label, name, package.licence, read(path)
    yield from freesound_sirens(corpora / "development")
    for program in MELODIC_PROGRAMS:
        name = f"program-{program}"
        yield "solos", name, "MIT", sometimes_distant(played(tune(program)), name)


def freesound_sirens(folder: Path) -> Iterator[Recording]:
    """The development set's only sirens with stated terms, a recording's clips end to end."""
    clips = defaultdict(list)
    for row in csv.DictReader((folder / "clips.csv").read_text().splitlines()):
        if (row["label"], row["kind"]) == ("siren", "freesound"):
            clips[row["group"].partition(":")[2], row["terms"]].append(read(folder / row["path"]))
    for (name, licence), parts in clips.items():
        yield "sirens", name, licence, np.concatenate(parts)


def files_of(package: Package) -> list[Path]:
    root, suffixes = unpacked(package.name), (*AUDIO_SUFFIXES, *ARCHIVES)
    names = sorted(str(p.relative_to(root)) for p in root.rglob("*") if p.suffix in suffixes)
    names = [name for name in names if re.search(package.paths, name)]
    names = [name for name in names if package in SIRENS or not LEFT_OUT.search(name)]
    return [root / name for name in names[:: len(names) // package.most_files + 1]]


def package_audio(package: Package) -> Iterator[Samples]:
    paths = files_of(package)
    if package.label != "music":
        yield from reels(paths)
        return
    for samples in filter(len, map(read, paths)):
        start = max(0, len(samples) - MUSIC_S * RATE_HZ) // 2
        yield samples[start : start + MUSIC_S * RATE_HZ]


def unpacked(package: str) -> Path:
    root = cache_folder() / "debian" / package
    if not root.exists():
        root.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
            subprocess.run(["apt-get", "download", package], cwd=scratch, check=True)
            archive = next(Path(scratch).glob("*.deb"))
            subprocess.run(["dpkg-deb", "-x", archive, "files"], cwd=scratch, check=True)
            if not root.exists():  # Another script may have fetched it meanwhile.
                Path(scratch, "files").rename(root)
    return root


def reels(paths: list[Path]) -> Iterator[Samples]:
    """Short sounds joined end to end, since looping one would give it a siren's rhythm."""
    reel: list[Samples] = []
    for samples in filter(len, (sound for path in paths for sound in sounds_in(path))):
        reel.append(with_peak(samples[: EFFECT_S * RATE_HZ], 1))
        if sum(map(len, reel)) >= REEL_S * RATE_HZ:
            yield np.concatenate(reel)
            reel = []
    if reel:
        yield np.concatenate(reel)


def sounds_in(path: Path) -> Iterator[Samples]:
    if path.suffix not in ARCHIVES:
        yield read(path)
        return
    packed = path.read_bytes()
    starts = [found.start() for found in PACKED_SOUND.finditer(packed)]
    for start, end in pairwise([*starts, len(packed)]):
        with soundfile.SoundFile(io.BytesIO(packed[start:end])) as file:
            samples = file.read(EFFECT_S * file.samplerate, dtype="float32", always_2d=True)
            yield resample(downmix(samples), file.samplerate, RATE_HZ)


def read(path: Path) -> Samples:
    try:
        samples, rate_hz = read_audio(path)
    except AudioError as error:
        print(f"Skipped {path.name}: {error}", file=sys.stderr)
        return np.zeros(0, np.float32)
    return resample(downmix(samples), rate_hz, RATE_HZ)


def with_peak(samples: Samples, peak: float) -> Samples:
    return samples * np.float32(peak / (np.abs(samples).max() or 1))


def sometimes_distant(samples: Samples, name: str) -> Samples:
    """Most sirens are heard with a street's reverberation, so it must not betray them."""
    rng = rng_for(SEED, "reverb", name)
    if rng.random() < 0.4:
        return samples
    reverb = Reverb(decay_s=rng.uniform(0.4, 2), level_db=rng.uniform(-12, 6))
    return samples + reverberate(samples, reverb, RATE_HZ, rng)


def tune(program: int) -> bytes:
    """A MIDI file of a random walk on a scale, at a pace and in a register that change."""
    rng = rng_for(SEED, "tune", program)
    ticks_per_s, elapsed_s = 100, 0.0
    track = bytes([0, 0xC0, program])
    while elapsed_s < SOLO_S:
        notes = np.add.outer([0, 12], SCALES[rng.integers(len(SCALES))]).ravel()
        notes += rng.integers(55, 72)
        beat_s, degree = rng.uniform(0.12, 0.42), rng.integers(len(notes))
        track += bytes([0, 0xB0, 1, rng.choice([0, 0, 50, 110])])  # Vibrato.
        for beats in rng.choice([1, 1, 2, 2, 3], 10):
            degree = (degree + rng.choice([-3, -2, -1, -1, 1, 1, 2, 4])) % len(notes)
            note, ticks = notes[degree], round(beats * beat_s * ticks_per_s)
            track += bytes([0, 0x90, note, rng.integers(70, 120), ticks, 0x80, note, 0])
            elapsed_s += ticks / ticks_per_s
    track += bytes([0, 0xFF, 0x2F, 0])
    header = struct.pack(">4sIHHH", b"MThd", 6, 0, 1, ticks_per_s // 2)  # Two beats a second.
    return header + struct.pack(">4sI", b"MTrk", len(track)) + track


def played(midi: bytes) -> Samples:
    font = unpacked("fluid-soundfont-gm") / SOUND_FONT
    with tempfile.TemporaryDirectory() as scratch:
        score, audio = Path(scratch, "tune.mid"), Path(scratch, "tune.wav")
        score.write_bytes(midi)
        options = ["-niq", "-g", "1", "-r", "22050", "-o", "synth.dynamic-sample-loading=1"]
        subprocess.run(["fluidsynth", *options, "-F", audio, font, score], check=True)
        return read(audio)[: SOLO_S * RATE_HZ]


if __name__ == "__main__":
    main()
