name: siren-sesa
description: >
  Real sirens from SESA, Freesound and Debian's games, and SESA's other sounds, for the bundled
  model. SESA calls alarms sirens too, and model-labelled verdicts sort them. Run
  scripts/gather_sounds.py first.
seed: 1
audio: {rate_hz: 16000}
sources:
  - table:
      name: sesa
      path: out/siren-sounds-audio/sesa/clips.csv
      group: file
      citation: Spadini (2019), Sound Events for Surveillance Applications
  - table: {name: gathered-sirens, path: out/siren-sounds-audio/sirens.csv}
steps:
  - classes:
      siren: {any: ["sesa:siren", "gathered-sirens:sirens"]}
      other: {rest: true}
  - dedupe
  - split: {train: 0.85, validation: 0.15}
