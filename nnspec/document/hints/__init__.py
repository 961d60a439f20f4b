"""What the author of a faulty file probably meant, and what to call the place."""
