"""The diffusion model for conflict tasks, on arrays: its solver, density and simulator."""
