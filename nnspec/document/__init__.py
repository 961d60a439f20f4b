"""The native file: YAML with positions and comments, the schema, and the canonical writer."""
