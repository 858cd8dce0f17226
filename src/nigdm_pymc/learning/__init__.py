"""Learning rules, their gradients, and agents that follow them. Arrays only."""
