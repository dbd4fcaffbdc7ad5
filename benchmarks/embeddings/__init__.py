"""`EmbeddingDetector` beside the standard scores, on embeddings and tables."""
