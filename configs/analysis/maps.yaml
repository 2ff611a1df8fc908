# @package analysis.maps
_target_: deltabmi.analyses.subgroups.maps.Maps
raw_people: 3000    # on the maps before fitting; 0 draws none
classes: {}         # biochemical classes to count in each category: +analysis.maps.classes.lipids=[*_tg,*_pl]
outcomes: null      # all that the cohort can give
regions: 12         # of a map, at most, whose risks are compared
landmark_days: 90
seed: ${seed}
