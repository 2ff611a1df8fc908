"""Predicts who will lose weight."""
