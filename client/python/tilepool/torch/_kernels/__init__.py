"""The ways in which an operator can run: as a formula, as other operators, or on the client."""
