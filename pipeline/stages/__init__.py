"""The stages of a build. `order.py` puts them in sequence."""
