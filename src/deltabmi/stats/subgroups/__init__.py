"""Finding subgroups, and testing whether they are real."""
