"""The kinds of model, each in a folder with all that is its own. Shared code imports none."""
