"""Reading PMML. `reader` is the way in."""
