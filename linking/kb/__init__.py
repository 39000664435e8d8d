"""The knowledge base: how it is stored, and how it is made from tables, dumps and APIs."""
