"""Hypotheses about a fit: their text, and their probabilities and Bayes factors."""
