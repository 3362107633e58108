"""What a server must answer: the reference, the cases, and the comparison of the two."""
