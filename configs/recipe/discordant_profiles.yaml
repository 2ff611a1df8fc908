# @package _global_
# Coral et al. (2025). `uses` passes an earlier step's folder as an option; a? may be absent.
steps:
  profiles: {command: train, overrides: [model=profiles]}
  log_scale: {command: evaluate, overrides: [analysis=log_scale], uses: {run: profiles}}
  blood: {command: train, overrides: [model=lasso]}
  subgroups: {command: evaluate, overrides: [analysis=subgroups], uses: {run: profiles, with.blood: "blood?"}}
  description: {command: evaluate, overrides: [analysis=profiles], uses: {run: profiles}}
  risks: {command: evaluate, overrides: [analysis=profile_risks], uses: {run: profiles}}
  value: {command: evaluate, overrides: [analysis=profile_value], uses: {run: profiles}}
  ancestries:
    command: evaluate
    overrides: ["analysis=[profile_risks,profile_value]", analysis.profile_risks.by=ethnicity, analysis.profile_value.by=ethnicity, analysis.profile_value.lasso=false]
    uses: {run: profiles}
