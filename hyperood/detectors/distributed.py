"""A detector on a Dask DataFrame. It needs the `dask` extra."""

from hyperood.exports import resolve

score_dataframe = resolve("score_dataframe")
