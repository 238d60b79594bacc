"""Training every method on the same posts, and setting their scores side by side."""
