"""`oven review`: a local page on which a person checks links and test rows."""
