# For files that do not state these themselves, such as NumPy and CSV.
fs: null            # samples a second
unit: null          # mV, uV or V, or a step such as 4.88uV
leads: null         # in the file's order; `standard` is [I,II,III,aVR,aVL,aVF,V1,V2,V3,V4,V5,V6]
