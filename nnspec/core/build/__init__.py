"""Making networks: from a foreign model's operations, from another network, or from nothing."""
