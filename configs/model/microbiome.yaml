# Tells obese from normal-weight people by their gut taxa. The target is a BMI, a run's prediction of it, or a class.
_target_: deltabmi.models.tabular.microbiome.Microbiome
blocks: null        # the block named microbiome, or one of counts or proportions
cases: null         # levels of a target that is a class: those that say obese
controls: null      # normal or lean
hold_out: null      # a column of projects or sites to hold out whole: the block's `batch`, if it has one
antibiotics: antibiotics?  # visits with a yes in this column are left out. With ?, only if it is present
max_gap_days: 46    # between the sample and the visit, where the block is joined by date
components: 50
trees: 300
feature_fractions: [0.15, 0.4]  # tried at a split; out-of-bag error chooses one
