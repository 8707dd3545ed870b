description: The bundled model. docs/model-card.md says how to gather its data.
seed: 1
datasets: [siren-real, siren-sesa, siren-sounds, siren-synth]
model:
  kind: gated
  band_hz: [240, 3400]
  dynamics: false
  opens_at: 0.01
  verifier_weight: 0.55
  backbone_labels:
    siren: [
      Siren, Emergency vehicle, Police car (siren), Ambulance (siren),
      "Fire engine, fire truck (siren)", Civil defense siren,
    ]
draw:
  # Sirens are mixed at the same range of levels as other sounds, or loudness would betray them.
  - label: siren
    source: [near, far]
    share: 20
    speed: [0.88, 1.14]
    late_share: 0.5
    background: {snr_db: [-15, 8]}
  - label: siren
    source: [near, far]
    share: 10
    speed: [0.88, 1.14]
    late_share: 0.4
    background: {snr_db: [5, 30], probability: 0.7}
  - label: siren
    source: urbansound8k
    share: 4
    speed: [0.75, 1.3]
    late_share: 0.3
    background: {snr_db: [-4, 20], probability: 0.7}
  - label: siren
    source: [sesa, gathered-sirens]
    share: 7
    speed: [0.8, 1.25]
    late_share: 0.2
    background: {snr_db: [-10, 15], probability: 0.8}
  - label: other
    source: [near, far]
    share: 16
    speed: [0.85, 1.18]
    late_share: 0.2
    background: {snr_db: [-14, 20], probability: 0.9}
  - label: other
    source: urbansound8k
    share: 15
    speed: [0.75, 1.33]
    late_share: 0.05
    background: {snr_db: [-5, 20], probability: 0.4}
  - source: [music, solos, players]
    share: 12
    speed: [0.8, 1.25]
    late_share: 0.1
    background: {snr_db: [-12, 20], probability: 0.7}
  - label: other
    source: [esc50, sesa, effects, games, speech, cries]
    share: 18
    speed: [0.65, 1.5]
    late_share: 0.1
    background: {snr_db: [-12, 20], probability: 0.65}
  - source: [steady, horns]
    share: 3
    speed: [0.85, 1.18]
    late_share: 0.5
    background: {probability: 0.5}
  - {source: ambience, share: 8, speed: [0.6, 1.6]}
backgrounds: {label: other, source: [urbansound8k, ambience, speech]}
distractors: [{source: horns, snr_db: [-6, 10], probability: 0.06}]
augment:
  - noise: {snr_db: [0, 30], colours: [white, pink, brown], probability: 0.15}
  - saturate: {probability: 0.08}
hard_negatives: 10
steps: 18000
validate_every: 2000
learning_rate: 0.004
false_alarm_cost: 3  # A third of the validation clips are sirens, and far fewer sounds are.
# The lag that training measures is for faint sirens, and would start a loud one's event too soon.
decision: {smoothing_frames: 1, release_frames: 10, onset_lag_s: 0.5}
report: none  # benchmarks/detector.py measures it.
