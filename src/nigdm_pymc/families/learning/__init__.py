"""Learners in a bandit task, whose beliefs drive a diffusion between two boundaries."""
