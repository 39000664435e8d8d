"""Arrow schemas, config models, and the ids and hashes that decide output."""
