# @package analysis.classification
_target_: deltabmi.analyses.omics.classification.Classification
