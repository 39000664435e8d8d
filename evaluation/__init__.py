"""Scoring predictions, and turning free text into predictions."""
