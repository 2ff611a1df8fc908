# Copy a run's model and results, with no person in them, for sharing.
run: ???
out: ???
