"""The process: densities, kernels and simulators. Arrays only."""
