"""Graph encoders: adapters that turn graphs into named views of points on manifolds."""
