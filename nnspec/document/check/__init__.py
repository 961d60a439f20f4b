"""From a tree to a network, or to the findings that say why there is none."""
