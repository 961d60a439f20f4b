"""Writing the results of a model in any format."""
