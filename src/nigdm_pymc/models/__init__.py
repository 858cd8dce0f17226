"""Models and fits: build, sample, judge convergence, save."""
