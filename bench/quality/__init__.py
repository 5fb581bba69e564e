"""Studies of accuracy, each run as `python -m bench.quality.NAME`."""
