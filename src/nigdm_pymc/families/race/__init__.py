"""The family of races, with an accumulator for each response."""
