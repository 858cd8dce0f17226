"""The PyMC distributions."""
