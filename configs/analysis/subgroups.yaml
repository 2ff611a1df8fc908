# @package analysis.subgroups
_target_: deltabmi.analyses.subgroups.description.Subgroups
# Visit columns, or features of any block. With ?, only if present. +with.NAME=RUN adds that run's ΔBMI.
characteristics: ["age?", "sex?", "bmi?", "sbp?", "dbp?", "grip_strength?", "crp?", "deprivation?", "sleep_hours?", "smoking?"]
