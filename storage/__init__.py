"""Local and remote files, archives, and users' tables."""
