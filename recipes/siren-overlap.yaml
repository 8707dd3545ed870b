name: siren-overlap
description: >
  Every recording that the bundled model is trained, chosen or measured on, so that `dedupe` puts
  those that share audio in one group. Nothing is trained on it. It reads ./corpora, and what
  scripts/gather_sounds.py wrote.
audio: {rate_hz: 8000}
sources:
  - urbansound8k: {folds: [1, 2, 3]}
  - esc50
  - table: {name: sesa, path: corpora/sesa/clips.csv, group: file}
  - table: {name: development, path: corpora/development/clips.csv, columns: {start_s: null}}
  - table: {name: street, path: corpora/street/clips.csv}
  - folder: {name: ambience, path: corpora/ambience, group: file}
  - table: {name: gathered-ambience, path: out/siren-sounds-audio/ambience.csv}
  - table: {name: effects, path: out/siren-sounds-audio/effects.csv}
  - table: {name: games, path: out/siren-sounds-audio/games.csv}
  - table: {name: gathered-sirens, path: out/siren-sounds-audio/sirens.csv}
steps:
  - dedupe
