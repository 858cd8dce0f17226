"""What imports PyMC: a specification as a `pm.Model`, the Op, and reading a user's model."""
