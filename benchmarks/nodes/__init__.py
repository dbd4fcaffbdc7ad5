"""Open-set node classification: `python -m benchmarks.nodes DATA_FOLDER`."""
