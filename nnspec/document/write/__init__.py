"""From a network and its comments to the canonical text."""
