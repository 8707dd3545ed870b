import os
import threading
from collections import Counter
from datetime import datetime
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from curation.core.errors import InputError
from detector.live import condition
from detector.live.bench import bench
from detector.live.listener import IDLE_S, Listener
from detector.live.ring import CAPACITY_S, Ring
from detector.live.sources import AudioFile, Playback, RawPcm
from detector.runtime.info import IDLE_BELOW
from detector.scanning.files import scan
from tests.support.live import Knob, ended, noisy, reports_of, running, wait_until
from tests.support.tone_models import RATE_HZ, streaming_model, windowed_model

BEEPS = [("beep", 1, 3), ("beep", 5.5, 8)]
EDGE_S = 0.11  # An edge is good to one frame.


def assert_same_events(live, scanned):
    assert scanned
    for heard, found in zip(live, scanned, strict=True):
        assert (heard.onset_s, heard.offset_s) == (found.onset_s, found.offset_s)
        assert (heard.label, heard.detected_s) == (found.label, found.detected_s)
        assert heard.score == pytest.approx(found.score, abs=1e-5)


@pytest.mark.parametrize("block_s", [0.001, 0.037, 0.1, 2.5, 60])
@pytest.mark.parametrize("growth", [None, 0.4])
def test_a_file_gives_the_events_of_scan_at_any_block_size(model, tmp_path, block_s, growth):
    samples = noisy(7.97, ("beep", 1, 3), ("beep", 5.5, 7.97), rate_hz=44_100)
    soundfile.write(path := tmp_path / "a.wav", np.column_stack([samples, samples]), 44_100)
    model = windowed_model(tmp_path / "windowed.onnx") if growth else model

    live = ended(reports_of(AudioFile(path, block_s=block_s), model, growth=growth or 0))

    assert_same_events(live, next(scan(path, model, growth=growth or 0)).events)


def test_the_bundled_model_hears_a_real_siren_as_scan_does(shared_data):
    path = next(shared_data.glob("urbansound8k/audio/fold1/106905-8-0-0.*"))
    assert_same_events(ended(reports_of(AudioFile(path), None)), next(scan(path)).events)


def test_a_file_longer_than_the_ring_loses_nothing(model):
    repeats = round(CAPACITY_S) * 2
    reports = reports_of(Playback([noisy(10, *BEEPS)] * repeats, RATE_HZ), model, node="gate")
    events = [report for report in reports if report.type == "event"]

    assert [event.offset_s is None for event in events] == [True, False] * 2 * repeats
    assert [event.id for event in events[::2]] == [event.id for event in events[1::2]]
    assert {event.node for event in events} == {"gate"}
    first, last = (datetime.fromisoformat(event.onset_time) for event in (events[0], events[-1]))
    assert (last - first).total_seconds() == pytest.approx(10 * repeats - 5.5, abs=EDGE_S)


def test_an_overrun_is_counted_and_moves_no_later_event(model):
    """Inference is held up at its first report, while a minute of audio arrives."""
    is_held, is_written = threading.Event(), threading.Event()

    class Hasty:
        name, can_wait = "hasty", False

        def capture(self, ring):
            for block in noisy(60, ("beep", 20, 22), ("beep", 50, 53)).reshape(-1, 1600):
                ring.write(block, RATE_HZ)
                is_held.wait()
            is_written.set()

    listener, reports = Listener(Hasty(), model), []
    listener.on_report += [reports.append, lambda _: (is_held.set(), is_written.wait())]
    listener.run()

    (event,) = ended(reports)
    assert (event.onset_s, event.offset_s) == pytest.approx((50, 53), abs=2 * EDGE_S)
    assert listener.status().overruns == 1
    assert listener.status().dropped_s == pytest.approx(60 - CAPACITY_S, abs=2 * EDGE_S)


def test_it_scores_several_frames_at_once_only_while_no_event_is_near(tmp_path):
    model = streaming_model(tmp_path / "idling.onnx", front_end={IDLE_BELOW: 0.05})
    samples = noisy(3, ("beep", 1.1, 2))
    listener, counts, reports = Listener(Playback([samples], RATE_HZ, True), model), Counter(), []
    listener.on_inference.append(lambda _: counts.update([round(listener.position_s, 1)]))
    listener.on_report.append(reports.append)

    listener.run()

    assert counts[1.6] == counts[1.7] == 1
    assert max(counts.values()) == round(IDLE_S * 10)
    assert_same_events(
        ended(reports), ended(reports_of(Playback([samples], RATE_HZ, False, 3), model))
    )


def test_the_ring_joins_no_blocks_across_a_gap():
    ring = Ring()
    for missing_s in (0, 0, 0.05, 0):
        if missing_s:
            ring.skip(missing_s)
        ring.write(noisy(0.1), RATE_HZ)

    joined, third, fourth = ring.take(0, wanted_s=1)

    assert (joined.end_s, third.start_s) == pytest.approx((0.2, 0.25))
    assert (third.follows(joined), fourth.follows(third)) == (False, True)


@given(st.lists(st.integers(0, 700), max_size=60), st.sampled_from([0, 0.55]))
def test_the_ring_is_bounded_and_accounts_for_every_sample(steps, wanted_s):
    """Each sample holds its own time in ms. A step of 0 is a read."""
    ring, written, taken = Ring(capacity_s=1), 0, 0
    for size in [*steps, 0]:
        if size:
            ring.write(np.arange(written, written + size, dtype=np.float32), 1000)
            written += size
            continue
        blocks = ring.take(0, wanted_s)
        taken += (held := sum(len(block.samples) for block in blocks))
        assert held <= 1000
        assert all(block.samples[0] == round(1000 * block.start_s) for block in blocks)
        assert all(later.follows(earlier) for earlier, later in pairwise(blocks))
    assert taken + round(1000 * ring.dropped_s) == written


@pytest.mark.parametrize(
    ("encoding", "dtype", "scale"),
    [("s16", "<i2", 2**15), ("s32", "<i4", 2**31), ("f32", "<f4", 1)],
)
def test_raw_pcm_is_read_across_any_cut_of_the_pipe(model, encoding, dtype, scale):
    data = (noisy(10, *BEEPS).repeat(2) * scale).astype(dtype).tobytes() + b"x"
    reading, writing = os.pipe()

    def feed():
        with os.fdopen(writing, "wb", buffering=0) as pipe:
            for start in range(0, len(data), 1001):
                pipe.write(data[start : start + 1001])

    threading.Thread(target=feed).start()
    events = ended(reports_of(RawPcm(RATE_HZ, 2, encoding, reading), model))
    os.close(reading)

    assert [event.onset_s for event in events] == pytest.approx([1, 5.5], abs=EDGE_S)
    assert events[0].score == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(("fault", "reason"), [("zeros", "silence"), ("stall", "No samples")])
def test_a_dead_input_is_no_audio_and_has_no_score(model, monkeypatch, fault, reason):
    monkeypatch.setattr(condition, "NO_AUDIO_AFTER_S", 0.6)
    with running(Listener(knob := Knob(), model)) as listener:
        knob.sound = "beep"
        wait_until(lambda: listener.status().active)
        knob.sound = fault
        wait_until(lambda: listener.status().state == "no audio" and not listener.status().active)
        assert reason in listener.status().reason
        assert listener.status().scores is None
        knob.sound = "noise"
        wait_until(lambda: listener.status().state == "listening")


def test_zeros_from_the_start_never_count_as_listening(model):
    reports = reports_of(Playback([np.zeros(5 * RATE_HZ, np.float32)], RATE_HZ), model)
    assert [report.state for report in reports] == ["no audio", "stopped"]


def test_a_new_threshold_applies_from_the_next_block(model):
    listener, reports = Listener(Playback([noisy(10, *BEEPS)], RATE_HZ), model), []
    listener.on_report.append(reports.append)
    listener.on_report.append(lambda r: ended([r]) and listener.change_settings(threshold=0.95))
    listener.run()
    assert len(ended(reports)) == 1


def test_a_function_that_fails_stops_neither_detection_nor_another(model, caplog):
    listener, reports = Listener(Playback([noisy(10, *BEEPS)], RATE_HZ), model), []
    listener.on_report += [lambda _: 1 / 0, reports.append]
    listener.run()
    assert len(ended(reports)) == 2
    assert caplog.text.count("Detection goes on") == 1


def test_bad_samples_end_the_open_event_and_then_raise(model):
    chunks = [noisy(3, ("beep", 1, 3)), np.full(RATE_HZ, np.nan, np.float32)]
    listener, reports = Listener(Playback(chunks, RATE_HZ, name="feed"), model), []
    listener.on_report.append(reports.append)
    with pytest.raises(InputError, match="feed: non-finite"):
        listener.run()
    assert ended(reports)[0].offset_s == pytest.approx(3)


def test_bench_counts_frames_and_events(model, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", noisy(10, *BEEPS), RATE_HZ)
    plain = bench(model, file=path, duration_s=30, real_time=False)["a.wav"]
    windowed = windowed_model(tmp_path / "windowed.onnx")
    grown = bench(windowed, file=path, duration_s=30, real_time=False, growth=0.4)["a.wav"]

    assert (plain.inferences, plain.events, plain.events_per_h) == (300, 6, pytest.approx(720))
    assert (plain.normal_frame_ms, plain.adaptive_frame_ms) == (pytest.approx(100), None)
    assert grown.normal_frame_ms == pytest.approx(310)
    assert 310 < grown.adaptive_frame_ms <= 1000
