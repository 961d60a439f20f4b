"""Writing a network as PMML 4.4."""
