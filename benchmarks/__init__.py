"""nnspec beside its fastest peers. Run `python -m benchmarks` in a clone, with the `bench` extra installed."""
