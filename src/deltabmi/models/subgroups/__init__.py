"""Models that find subgroups of people without a target."""
