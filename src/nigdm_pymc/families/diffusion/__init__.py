"""The diffusion between two boundaries: the NIGDM, and the Wiener and Ratcliff models."""
