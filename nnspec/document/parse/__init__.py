"""From bytes to a tree: the data of a YAML or JSON file, with its positions and comments."""
