"""Tables of trials: reading, checking, simulating, and example data sets."""
