"""Makes an unmodified training script believe in a GPU, and records what it allocates there."""
