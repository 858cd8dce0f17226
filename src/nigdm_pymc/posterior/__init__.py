"""A specification as a compiled log-posterior."""
