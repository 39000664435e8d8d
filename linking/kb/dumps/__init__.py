"""Wikidata's JSON dump and Wikipedia's SQL dumps."""
