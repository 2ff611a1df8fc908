# @package _global_
# Watanabe et al. (2023). `uses` passes an earlier step's folder as an option: a|b is the first that was not
# skipped, and a? may be absent.
steps:
  combined: {command: train, overrides: [model=lasso]}
  accuracy: {command: evaluate, overrides: [analysis=accuracy], uses: {run: combined}}
  prognosis: {command: evaluate, overrides: [analysis=prognosis, exposure=delta_percent], uses: {run: combined}}
  prognosis_corrected: {command: evaluate, overrides: [analysis=prognosis], uses: {run: combined}}

  metabolites: {command: train, overrides: [model=lasso, "model.blocks=[metabolites]"]}
  proteins: {command: train, overrides: [model=lasso, "model.blocks=[proteins]"]}
  labs: {command: train, overrides: [model=lasso, "model.blocks=[labs]"]}
  standard: {command: train, overrides: [model=ols, "model.blocks=[standard]", "model.covariates=[age,sex]"]}
  by_sex: {command: train, overrides: [model=lasso, model.by_sex=true]}
  elastic_net: {command: train, overrides: [model=elastic_net]}
  ridge: {command: train, overrides: [model=ridge]}
  forest: {command: train, overrides: [model=forest]}
  xgboost: {command: train, overrides: [model=xgboost]}
  ecg: {command: train, overrides: [model=resnet, model.members=1, folds=5]}
  fusion: {command: train, overrides: [model=lasso], uses: {with.ecg: ecg}}
  comparison:
    command: evaluate
    overrides: [analysis=comparison]
    uses:
      run: combined
      with.metabolites: metabolites?
      with.proteins: proteins?
      with.labs: labs?
      with.standard: standard?
      with.by_sex: by_sex?
      with.elastic_net: elastic_net?
      with.ridge: ridge?
      with.forest: forest?
      with.xgboost: xgboost?
      with.ecg: ecg?
      with.fusion: fusion?
  prognosis_joint:
    command: evaluate
    overrides: [analysis=prognosis, "analysis.prognosis.covariates=[ecg.delta]", "analysis.prognosis.strata=[]"]
    uses: {run: combined, with.ecg: ecg}

  restricted: {command: train, overrides: [model=lasso, panel=external]}
  panel: {command: evaluate, overrides: [analysis=panel], uses: {run: restricted, with.full: combined}}
  external: {command: evaluate, overrides: ["analysis=[accuracy,mismatch]", external=true], uses: {run: restricted}}

  analytes: {command: explain, uses: {run: combined}}
  removal: {command: evaluate, overrides: [analysis=removal], uses: {run: combined}}
  physiology:
    command: evaluate
    overrides: [analysis=physiology]
    uses: &blocks {run: combined, with.metabolites: "metabolites?", with.proteins: "proteins?", with.labs: "labs?"}
  agreement: {command: evaluate, overrides: [analysis=agreement], uses: {<<: *blocks, with.ecg: "ecg?"}}
  health: {command: evaluate, overrides: [analysis=health], uses: *blocks}
  mismatch: {command: evaluate, overrides: [analysis=mismatch], uses: *blocks}

  diversity: {command: evaluate, overrides: [analysis=diversity], uses: *blocks}
  gut_measured: {command: train, overrides: [model=microbiome]}
  gut_inferred:
    command: train
    overrides: [model=microbiome, target=blood.predicted]
    uses: {with.blood: metabolites|combined}
  classification:
    command: evaluate
    overrides: [analysis=classification]
    uses: {run: gut_measured, with.inferred_class: "gut_inferred?"}

  trajectories:
    command: evaluate
    overrides: [analysis=trajectories]
    uses: {<<: *blocks, run: metabolites|combined, with.combined: combined}
  network: {command: evaluate, overrides: [analysis=network], uses: {run: metabolites|combined}}

  waist: {command: train, overrides: [model=lasso, target=waist_to_height]}
  waist_results:
    command: evaluate
    overrides: ["analysis=[comparison,analytes,removal,agreement,health]"]
    uses: {run: waist, with.bmi: combined}
