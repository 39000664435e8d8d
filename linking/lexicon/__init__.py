"""What the linker knows of English and of types of thing."""
