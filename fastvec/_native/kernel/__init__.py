"""The parts of the training kernel, and its sampling tables."""
