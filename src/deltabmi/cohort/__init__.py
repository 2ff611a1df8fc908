"""Validated tables of people, visits and diagnoses."""
