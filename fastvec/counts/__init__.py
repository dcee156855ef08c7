"""Count matrices and their weightings."""
