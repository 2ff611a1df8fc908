# Show where the cache is and its size, or clear it.
defaults:
  - cache: user
  - _self_

clear: false
