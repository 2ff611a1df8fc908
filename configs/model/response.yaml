# Who will lose weight on a diet, from what was measured before it (Nielsen et al. 2020). A visit is one diet period.
_target_: deltabmi.models.response.response.Response
before: weight_before
after: weight_after
loss: 0             # the share of weight that a responder must lose, such as 0.05; with 0, any loss

diet: diet?         # in every forest, with `fixed`: together, the baseline. With ?, only if present
fixed: []
covariates: ["age?", "sex?", "bmi?"]  # visit columns, as one more block
blocks: null        # all, with any +with.NAME=RUN. A row may lack some
features: []        # names or patterns to keep, such as those of prior knowledge; all, if empty
without: []
combinations: []    # beside each block alone and all together, as in [[microbiome,urine]]
max_missing: 0.5    # of a feature's people; and of a row's features, beyond which it lacks that block
days_before: 60     # for blocks joined by date: how long before the period a sample may be
days_after: 0
top_taxa: 250
genes: []           # SNPs within 5 kb of these genes make the block snps
scores: null        # a PGS Catalog scoring file, or a folder of them: the cohort's risk_scores/

selection: forward  # exhaustive, or none
prefilter: 20       # candidates that a training fold passes to the search; null is all
most_added: 8       # by forward selection
subset_size: 2      # of the exhaustive search, up to 3
folds: 5            # outer and inner
trees: 50
min_decrease: 0.01
min_split_share: 0.025
min_leaf: 5         # rows; the paper's 1 stores single people's outcomes in the model
confidences: [0.7, 0.75, 0.8]  # the inner folds choose one
