# @package analysis.profiles
defaults:
  - shared/profiles@_here_
  - _self_

_target_: deltabmi.analyses.subgroups.profiles.ProfileDescription
mapped: 4000        # people of each sex on the maps; 0 draws none
compared: 3000      # people of each sex given to Gaussian mixtures, archetypes and HDBSCAN; 0 tries none
most_components: 20
