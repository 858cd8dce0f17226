"""What every model can do, `from_pymc`, and loading a saved fit of any format."""
