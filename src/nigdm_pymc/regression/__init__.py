"""From formulas, links and priors to a value for each trial. It knows no parameter by name."""
