"""`oven audit`: what a build's photos say of its links, its rows and its splits."""
