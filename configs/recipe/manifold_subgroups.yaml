# @package _global_
# Li et al. (2025). `uses` passes an earlier step's folder as an option; a? may be absent.
steps:
  manifold: {command: train, overrides: [model=manifold]}
  blood: {command: train, overrides: [model=lasso]}
  subgroups: {command: evaluate, overrides: [analysis=subgroups], uses: {run: manifold, with.blood: "blood?"}}
  maps: {command: evaluate, overrides: [analysis=maps], uses: {run: manifold}}
  prognosis:
    command: evaluate
    overrides: [analysis=prognosis, exposure=in_subgroup, "analysis.prognosis.strata=[]"]
    uses: {run: manifold}
  diseases: {command: evaluate, overrides: [analysis=subgroup_scan], uses: {run: manifold}}
  lifestyle: {command: evaluate, overrides: [analysis=lifestyle], uses: {run: manifold}}
