dir: null           # $DELTABMI_CACHE, or else the user's cache folder
workers: null       # processes that read ECGs: all cores. Use more on slow network storage
max_unusable: 0.2   # stop if a larger share of the ECGs cannot be used
