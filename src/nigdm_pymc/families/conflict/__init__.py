"""The family of conflict tasks: which trials are congruent, and the pulse that follows."""
