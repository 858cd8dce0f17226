"""A model's frozen specification: how it is made, printed, recorded and simulated."""
