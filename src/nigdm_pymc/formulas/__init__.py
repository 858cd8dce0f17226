"""From formulas, links and priors to a value for each row of a table."""
