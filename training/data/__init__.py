"""Measurements: their record, the corpus, submissions, and the rows that a fit sees."""
