"""Learning from trial to trial: a rule, the task that teaches it, and what it gives a model."""
