"""The diffusion whose drift and boundaries are formulas in time, with leak, and its solver."""
