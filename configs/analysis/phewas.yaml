# @package analysis.phewas
defaults:
  - shared/exposure@_here_
  - _self_

_target_: deltabmi.analyses.scans.phewas.Phewas
phecodes: null      # a phecode map, or a folder of its files. Without one, three-character ICD codes
model: logistic     # on a diagnosis at any time; or cox, on new ones
min_cases: 20       # the paper's is 100
min_codes: 1        # records that make a case; people with fewer, but some, are no controls
firth_below: 50     # cases
landmark_days: 90
