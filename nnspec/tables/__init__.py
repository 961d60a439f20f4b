"""Reading rows from tables, and writing results."""
