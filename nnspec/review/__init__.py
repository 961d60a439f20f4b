"""Reviewing models: diff, merge, summary and picture."""
