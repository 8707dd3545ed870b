# Siren signals. docs/synthesis.md explains the keys.
# Evidence: V from an official text, S from a secondary source, R recalled and unchecked.
# No standard was read in the original. Timing with no grade is our guess, and so is each
# tolerance but Italy's 5% and France's 2%.

it-ambulance:  # Fire engines too. Decree of 17 October 1980: this pattern twice in 3 s.
  tones_hz: [392, 660, 392, 660]
  shares: [6, 1, 1, 1]
  cycle_s: 1.5
  tolerance: 0.05
  timbres: [electronic, electronic, pneumatic]
  pitch_evidence: V
  timing_evidence: R

it-police:
  tones_hz: [466, 622]
  cycle_s: 1.5
  tolerance: 0.05
  timbres: [electronic, electronic, pneumatic]
  pitch_evidence: S
  timing_evidence: R

de:  # DIN 14610: a ratio of 3:4, anywhere within 360-630 Hz.
  tones_hz: [435, 580]
  transpose: [0.84, 1.07]
  cycle_s: [1.25, 1.75]
  tolerance: 0.01
  timing_tolerance: 0
  timbres: [electronic, pneumatic]
  pitch_evidence: S
  timing_evidence: S

fr-police: &france
  tones_hz: [435, 580]
  cycle_s: [1.0, 1.2]
  tolerance: 0.02
  timing_tolerance: 0
  timbres: [electronic, pneumatic]
  pitch_evidence: S
  timing_evidence: S

fr-gendarmerie:
  <<: *france
  tones_hz: [435, 732]

fr-samu:
  <<: *france
  tones_hz: [435, 651]

fr-fire:
  <<: *france
  tones_hz: [435, 488]
  cycle_s: [2.0, 2.4]

fr-ambulance:  # Private ambulances: three tones, then a pause.
  tones_hz: [420, 516, 420, 0]
  shares: [2, 2, 2, 15]
  cycle_s: 2.1
  tolerance: 0.02
  timbres: [electronic, pneumatic]
  pitch_evidence: R
  timing_evidence: R

nl: &netherlands
  tones_hz: [375, 500]
  cycle_s: [1.2, 2.2]
  tolerance: 0.03
  timbres: [electronic, pneumatic]
  pitch_evidence: S

nl-fast:
  <<: *netherlands
  cycle_s: [0.5, 1.0]

jp-ambulance:
  tones_hz: [960, 770]
  cycle_s: 1.3
  tolerance: 0.02
  pitch_evidence: S
  timing_evidence: S

jp-police: &japan  # Only the top of the sweep is from a source.
  pattern: sweep
  tones_hz: [[300, 500], 870]
  cycle_s: 4
  tolerance: 0.05
  timbres: [electronic, mechanical]
  pitch_evidence: S
  timing_evidence: S

jp-police-slow:
  <<: *japan
  cycle_s: 8

wail: &wail  # United States and United Kingdom.
  pattern: sweep
  tones_hz: [[500, 800], [1250, 1800]]
  cycle_s: [2, 6]
  tolerance: 0.02
  timing_tolerance: 0
  pitch_evidence: S
  timing_evidence: S

yelp:
  <<: *wail
  cycle_s: [0.24, 0.4]

piercer:
  <<: *wail
  tones_hz: [750, 1700]
  cycle_s: [0.046, 0.075]
  tolerance: 0.08

hi-lo:  # No source gives the two tones.
  tones_hz: [[900, 1150], [600, 820]]
  cycle_s: [0.86, 1.5]
  tolerance: 0.02
  timing_tolerance: 0
  timing_evidence: S

mechanical:  # A motor-driven rotor: a fast rise and a long coast. Sources differ on the top.
  pattern: sweep
  tones_hz: [[250, 600], [800, 1200]]
  shares: [1, 3]
  cycle_s: [5, 14]
  tolerance: 0.05
  timbres: [mechanical]
  pitch_evidence: S

mechanical-slow:  # A heavy rotor that coasts, or a civil defence siren.
  pattern: sweep
  tones_hz: [[200, 450], [600, 1200]]
  shares: [1, 3]
  cycle_s: [12, 26]
  tolerance: 0.05
  timbres: [mechanical]

wail-slow:
  pattern: sweep
  tones_hz: [[450, 800], [1150, 1750]]
  cycle_s: [5, 10]

any-sweep:  # This and the next stand in for the signals that are not listed here.
  pattern: sweep
  tones_hz: [[400, 900], [1100, 2000]]
  cycle_s: [0.12, 2]

any-two-tone:
  tones_hz: [[400, 480], [530, 700]]
  transpose: [0.9, 2]
  cycle_s: [0.5, 2.4]
  timbres: [electronic, electronic, pneumatic]

# These follow measurements of recordings, and are drawn only by a recipe that names them.
civil-defence:  # A rotor that spins up from rest.
  pattern: sweep
  tones_hz: [[60, 160], [320, 900]]
  shares: [1, 1.3]
  cycle_s: [6, 16]
  hold: [0, 0.15]
  tolerance: 0.05
  timbres: [mechanical]
  opt_in: true

nasal-two-tone:  # From a whole tone apart, as French fire engines are, to a fifth.
  tones_hz: [[425, 450], [480, 660]]
  transpose: [0.8, 1.12]
  cycle_s: [0.9, 2.6]
  tolerance: 0.01
  timbres: [nasal]
  opt_in: true

fast-two-tone:
  tones_hz: [[400, 450], [500, 640]]
  transpose: [0.8, 1.15]
  cycle_s: [0.45, 1]
  timbres: [nasal, nasal, nasal, pneumatic, plain]
  opt_in: true

narrow-hi-lo:
  tones_hz: [[1000, 1100], [840, 920]]
  transpose: [0.7, 1.1]
  cycle_s: [0.3, 1.4]
  timbres: [electronic, electronic, plain]
  opt_in: true

three-tone:  # As `fr-ambulance`, but as it is recorded: nasal, and with a shorter pause.
  tones_hz: [420, [500, 540], 420, 0]
  shares: [2, 2, 2, 12]
  transpose: [0.92, 1.1]
  cycle_s: [1.6, 2.2]
  timbres: [nasal, nasal, plain]
  opt_in: true

whoop:  # A yelp that rises slowly and drops at once.
  pattern: sweep
  tones_hz: [[450, 800], [1300, 2000]]
  shares: [5, 1]
  cycle_s: [0.2, 0.5]
  timbres: [electronic, electronic, plain]
  opt_in: true

warble:  # An American "power call": it rests at its top, and dips.
  pattern: sweep
  tones_hz: [[450, 700], [850, 1300]]
  cycle_s: [0.3, 0.8]
  hold: [0.2, 1]
  opt_in: true
