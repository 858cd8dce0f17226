"""Tables of trials: reading and checking them, and the example data sets."""
