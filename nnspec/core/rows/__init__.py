"""The rows that a network is given: which column is which input, and what each cell means."""
