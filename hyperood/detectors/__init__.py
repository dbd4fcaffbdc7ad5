"""The estimators, and `load`."""
