"""The boosted regressors."""
