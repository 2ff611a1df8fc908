_target_: deltabmi.cohort.sources.simulated.Simulated
people: 2000
effect: 0.5         # log hazard ratio per SD of hidden adiposity; 0 gives a null cohort
seed: 0
rate: 250           # Hz
mains_hz: 50
ecgs: true          # false writes the tables only
omics: true         # blood and stool blocks, an intervention's repeat visits, and an external cohort
genetics: true      # genotypes, siblings, a gene table, and 35 further diseases
subgroups: true     # with omics: planted profiles, a block nmr with planted manifolds, and habits
trial: true         # with omics: a crossover diet trial with known predictors of weight loss
