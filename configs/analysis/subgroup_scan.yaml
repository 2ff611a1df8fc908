# @package analysis.subgroup_scan
defaults:
  - phewas@_here_
  - _self_

_target_: deltabmi.analyses.subgroups.scan.SubgroupScan
model: cox
