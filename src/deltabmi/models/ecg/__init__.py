"""Networks that read ECGs."""
