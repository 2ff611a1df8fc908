# Measure heart rate, intervals, axes and voltages in ECG files.
defaults:
  - ecg: undeclared
  - cache: user
  - _self_

input: ???          # a file, or a folder that is searched to any depth
leads: [I, II, V1, V2, V3, V4, V5, V6]  # a file that lacks one is not measured; [II] for a single lead
out: measurements.csv
