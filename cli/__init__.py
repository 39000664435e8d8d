"""The `oven` command. It parses and prints."""
