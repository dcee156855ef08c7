"""Tokenizing, the word table, n-grams and phrases."""
