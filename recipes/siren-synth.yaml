name: siren-synth
description: >
  Simulated sirens and look-alikes for the bundled model. They have no background, since training
  mixes in a new one each time.
seed: 1
audio: {rate_hz: 16000}
sources:
  - synth: &near
      name: near
      count: 6048
      look_alikes: 3360
      duration_s: 6
      partial_share: 0.3
      rough_share: 0.4
      reverb_share: 0.85
      reverb_s: [0.4, 2.8]
      reverb_db: [-14, 14]
      # A name that is repeated is drawn more often.
      sirens: [
        wail, wail, wail, wail, wail, wail-slow, wail-slow, wail-slow, wail-slow, yelp, yelp, yelp,
        yelp, piercer, any-sweep, any-sweep, mechanical, mechanical, mechanical-slow, jp-police,
        jp-police-slow, it-ambulance, it-police, de, fr-police, fr-gendarmerie, fr-samu, fr-fire,
        fr-fire, fr-ambulance, nl, nl-fast, jp-ambulance, hi-lo, any-two-tone, any-two-tone,
        nasal-two-tone, nasal-two-tone, nasal-two-tone, nasal-two-tone, nasal-two-tone,
        nasal-two-tone, civil-defence, civil-defence, civil-defence, warble, mechanical, hi-lo,
        it-ambulance, it-ambulance, it-police, de, nl, jp-ambulance, fast-two-tone, fast-two-tone,
        fast-two-tone, narrow-hi-lo, three-tone, whoop, wail, wail-slow, yelp,
      ]
      look_alike_kinds: [
        horn, horn, air-horn, beeper, alarm, bell, melody, melody, melody, engine, call, call, call,
        whine, run-down, hum, howl, squeal, traction, tram, tram, howl, howl, engine, traction,
        scream, scream, scream,
      ]
  - synth:
      <<: *near
      name: far
      count: 1920
      look_alikes: 1200
      speed_m_s: [0, 20]
      closest_m: [60, 400]
      reverb_share: 1
      reverb_s: [1.2, 4.5]
      reverb_db: [4, 20]
      turbulence_db: [1, 5]
      muffled_share: 0.6
      cabin_share: 0.05
      second_siren_share: 0.25
  - synth:
      name: steady
      look_alikes: 480
      look_alike_kinds: [hum, hum, hum, horn]
      duration_s: 6
      speed_m_s: [0, 3]
      moving_listener_share: 0
      turbulence_db: [0, 1]
      reverb_share: 0.4
  - synth:  # To play over sirens, as a fire engine does.
      name: horns
      look_alikes: 160
      look_alike_kinds: [air-horn, air-horn, air-horn, horn]
      duration_s: 6
steps:
  - classes:
      siren: {any: ["near:siren", "far:siren"]}
      other: {rest: true}
  - split: {train: 0.96, validation: 0.04}
