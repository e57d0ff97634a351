"""The training columns, sorted or cut into bins for the split searches."""
