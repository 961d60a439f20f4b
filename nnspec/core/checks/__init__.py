"""What makes a network invalid, and what is merely suspect."""
