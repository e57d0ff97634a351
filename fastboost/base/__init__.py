"""What every estimator shares: its parameters, and scikit-learn's protocol."""
