"""Hydra configs. Every default of the product stands here."""
