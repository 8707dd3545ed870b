name: siren-real
description: >
  The bundled model's real sirens and urban sounds. UrbanSound8K's fold 2 is kept out, for
  evaluation. Both corpora are for non-commercial use.
seed: 1
audio: {rate_hz: 16000}
sources:
  - urbansound8k: {folds: [1, 3]}
  - esc50: {validation_folds: [5]}
steps:
  - filter:  # The siren-overlap recipe finds that these share audio with fold 2.
      column: group
      drop: ["freesound:102305", "freesound:197318", "freesound:203128"]
  - filter: {column: group, drop: ["freesound:17615"]}  # A dog, with a siren behind it.
  - classes:
      siren: {any: ["urbansound8k:siren", "esc50:siren"]}
      other: {rest: true}
  - split:
      train: 1
      pin:  # Whole folds would leave too few recordings of each kind to train on.
        validation: [
          "freesound:40722", "freesound:121528", "freesound:184623",  # Sirens.
          "freesound:17973", "freesound:123399", "freesound:132855",  # Children.
          "freesound:138473", "freesound:155227", "freesound:172315",  # Music.
          "freesound:103199", "freesound:165039", "freesound:151359",  # Tools and horns.
          "freesound:13230", "freesound:17853", "freesound:166101",  # Machines.
          "freesound:12647", "freesound:116400", "freesound:117048",  # Dogs.
        ]
