"""What each entry of docs/cookbook.md must give, stated in NumPy."""
