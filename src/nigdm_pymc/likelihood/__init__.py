"""One trial's likelihood, for any decision process: guesses, deadlines, no-go and cut-offs."""
