"""The two ways in which a formula fails."""


class InvalidFormula(Exception):
    """The server answers INVALID_ARGUMENT."""


class OutOfRange(Exception):
    """The server answers OUT_OF_RANGE."""
