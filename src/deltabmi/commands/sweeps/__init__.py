"""Multiruns: what to try, where trials run, and their leaderboard."""
