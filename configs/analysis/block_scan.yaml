# @package analysis.block_scan
defaults:
  - shared/exposure@_here_
  - _self_

_target_: deltabmi.analyses.scans.block_scan.BlockScan
blocks: null        # all but taxa
max_gap_days: null  # between the sample and the index visit, where a block is joined by date
max_missing: 0.2    # a hit that more people lack stays out of the joint model
subsamples: 1000
share: 0.8          # of the people in each
stable: 0.9         # the share of subsamples that must keep a feature
draws: 1000         # bootstrap resamples
seed: ${seed}
