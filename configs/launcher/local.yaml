kind: local
jobs: null          # trials at once: one for each GPU, or one for each core up to four
