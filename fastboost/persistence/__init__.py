"""Model files and pickles, which hold the same state. docs/format.md describes it. Nothing here knows an estimator."""
