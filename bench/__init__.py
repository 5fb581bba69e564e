"""Benchmarks. `python -m bench` times everything, and `bench.quality` holds the studies of accuracy."""
