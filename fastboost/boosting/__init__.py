"""The boosting loop, and the classifiers built on it."""
