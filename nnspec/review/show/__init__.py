"""A network for the eye: a summary for the terminal, and a picture."""
