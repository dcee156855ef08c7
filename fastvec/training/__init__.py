"""The engine that feeds chunks of a corpus to the kernel."""
