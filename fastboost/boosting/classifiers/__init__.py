"""The public boosted classifiers. Each chooses an algorithm from the folder above, and gives it its parameters."""
