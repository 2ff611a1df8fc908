# Subgroups on the denoised maps of categories of biomarkers (Li et al. 2025).
_target_: deltabmi.models.subgroups.manifold.Manifold
blocks: null        # the block nmr, or else metabolites, or else all blood; +with.vae=RUN makes the block vae
features: []        # names or patterns; all, if empty
without: []
max_missing: 0.2    # of a feature's people, and of a person's features
max_gap_days: null  # between a block's sample and the visit
categories: null    # their number; by the highest silhouette, up to
max_categories: 50

ranked: true        # fit ranks; false fits z-scores
sigma: null         # the noise scale, from which the paper takes its radii
r1: null            # the cylinder's radius: the median distance to the 50th neighbour
r2: null            # its half-length: at least 2·r1
mode: cylinder      # or ball, which is plain local averaging
final_pass: false   # average the fitted points once more, which makes false islands

mapped: 10000       # people on each map, at most. Everyone is fitted and assigned
distance: euclidean # or the paper's correlation, which ignores a person's overall level
radius: 1           # of DBSCAN
min_points: 5
nulls: 19           # data sets without subgroups
resamples: 6
check_people: 2000  # at most, in the nulls and resamples
