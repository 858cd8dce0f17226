"""Correlating a parameter with scores that were not in the model, such as a questionnaire's."""
