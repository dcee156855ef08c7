"""Makes gensim's own models read their corpus and train through fastvec."""
