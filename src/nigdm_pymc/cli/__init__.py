"""The command line. It handles arguments only, and imports the rest when a command runs."""
