"""The diffusion model for conflict tasks, in which an irrelevant feature adds a pulse."""
