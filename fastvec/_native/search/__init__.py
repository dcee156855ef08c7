"""Top-k selection, analogies and pooling."""
