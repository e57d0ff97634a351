"""Weak learners. A learner prepares the data once, then fits once a round, to statistics of the rows."""
