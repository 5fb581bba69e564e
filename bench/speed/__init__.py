"""One suite a module, each with `timings(scratch)`."""
