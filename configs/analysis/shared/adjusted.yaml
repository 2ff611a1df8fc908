# Shared by the omics analyses.
covariates: ["sex?", "age?", "pc1?", "pc2?", "pc3?", "pc4?", "pc5?"]  # with ?, only if present
