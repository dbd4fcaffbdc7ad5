"""Scripts that measure hyperood. Run each as `python -m benchmarks.NAME` from the repository."""
