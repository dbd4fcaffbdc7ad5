"""Graph-level benchmarks: the ten ID/OOD pairs and the 15 anomaly sets of the HGOOD-D paper."""
