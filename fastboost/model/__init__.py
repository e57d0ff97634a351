"""The fitted model: trees in plain arrays, how they add up to scores, and the links to probabilities."""
