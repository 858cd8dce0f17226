"""The kinds of model, behind one protocol, and the task that they all share."""
