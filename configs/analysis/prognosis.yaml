# @package analysis.prognosis
_target_: deltabmi.analyses.disease.prognosis.Prognosis
exposure: ${exposure}
outcomes: null      # all that the cohort can give
adjust: [bmi, age, sex]
covariates: []      # adjusted for as well; text columns are categorical
splines: [bmi, age]
# A column, bands (age:50:65), the paper's BMI strata, or a crossing (sex*bmi_paper). With ?, only if present.
strata: ["sex?", "bmi_paper?"]
cuts: null          # tertiles. The paper's are [-3.74, 2.44]
reference: null     # the level that a categorical exposure is compared with: the first by name
weights: null       # a column of sampling weights
landmark_days: 90   # a first code this soon after the index visit counts as prevalent disease
min_events: 20
