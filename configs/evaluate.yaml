# Run analyses on a trained model's test people, on an external cohort, or on a column.
defaults:
  - data: null      # the run's own cohort
  - analysis: [accuracy, prognosis]
  - results
  - _self_

run: null
with: {}            # +with.NAME=RUN adds the columns NAME.delta, NAME.predicted, ...
exposure: delta     # any column of the visits or the scores, or BLOCK.FEATURE
external: false     # true: use the second cohort that cohort.yaml names
out: null           # the run's own folder
