# Shared by the analyses of one exposure.
exposure: ${exposure}
reference: null     # the level that a categorical exposure is compared with: the first by name
adjust: [bmi, age, sex]
covariates: []      # adjusted for as well; text columns are categorical. With ?, only if present
splines: [bmi, age]
only: {}            # keep these people: +analysis.NAME.only.site=[A,B], or a comparison such as '<65'
