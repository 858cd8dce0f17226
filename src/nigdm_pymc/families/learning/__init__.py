"""The family of the learners: a table of a bandit task, in the order of learning."""
