"""Score inputs of any size: chunks, workers, resuming and Dask."""
