"""From a formula, a link and priors to one value for each trial."""
