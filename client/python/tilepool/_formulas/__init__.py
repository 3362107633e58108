"""Functions that write the formulas of familiar operations. They run nothing."""
