"""Genotype matrices to numbers: quality, relationships, mixed models and gene tests."""
