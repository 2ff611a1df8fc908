# Only what the command line sweeps.
