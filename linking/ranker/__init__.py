"""Finding a mention's candidates, and choosing one of them or none."""
