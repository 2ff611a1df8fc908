# @package analysis.agreement
_target_: deltabmi.analyses.omics.agreement.Agreement
