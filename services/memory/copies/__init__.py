"""Copies of the records' vectors on a server: pgvector, Chroma or Pinecone. A copy holds numbers and vectors only."""
