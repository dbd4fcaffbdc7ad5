"""One graph for each compound, however it was drawn. No step renumbers atoms."""
