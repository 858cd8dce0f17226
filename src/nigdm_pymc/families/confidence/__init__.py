"""Choices, times and ratings of confidence: 2DSD, dynWEV and dynaViTE."""
