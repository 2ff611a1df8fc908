"""Where cohorts come from. Each source has a load method that returns a Cohort."""
