"""Escapes words from user data for display in tables and figures."""

JOINERS = "\u200c\u200d"  # Invisible, but part of ordinary spelling in Persian and Indic scripts.


def escape_control_characters(text: str) -> str:
    """Shows control characters as escapes, so that a word cannot move the cursor or break a row."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in JOINERS else ascii(c)[1:-1] for c in text)
