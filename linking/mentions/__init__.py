"""Parsing labels and answers into the names to look for."""
