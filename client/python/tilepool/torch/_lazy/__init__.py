"""Records statements as operators are called, and runs them on the pool when a value is needed."""
