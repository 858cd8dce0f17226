"""A specification as a PyMC model."""
