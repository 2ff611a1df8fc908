# Groups whose biomarkers are out of line with their BMI (Coral et al. 2025).
_target_: deltabmi.models.subgroups.profiles.Profiles
# Visit columns, or features of any block. a|b is the first that is present, and a? may be absent.
biomarkers: [whr|waist_to_height, sbp, dbp, alt, creatinine, crp, hdl, ldl, triglycerides, glucose]
blocks: null        # every feature of these blocks instead, such as a run joined by +with.vae=RUN
adjust: [bmi, age, "smoking?"]
log: false          # true takes logarithms first, as a check on skew
max_missing: 0      # share of a person's biomarkers; such people are scored from the rest, and not learned from
max_gap_days: null  # between a block's sample and the visit

cohorts: null       # a column of cohorts to replicate in. Without one, two random halves
discovery: null     # its levels in which profiles are found: the largest
learn_from: {}      # as in +model.learn_from.ethnicity=[A]; the others are only scored
certainty: 0.8      # the probability that makes a member, and that replication asks for
least_residual: 1.5  # SDs that a tail's largest mean residual must reach
nulls: 19           # data sets of each kind without subgroups
resamples: 10
check_people: 4000  # of each sex, at most, in the nulls and resamples

parameters: null    # a folder of published parameters, which are used and not refitted
parameter_units: {creatinine: umol/L, crp: mg/L, hdl: mmol/L, ldl: mmol/L, triglycerides: mmol/L, glucose: mmol/L}
