"""The libraries that tilepool is timed beside, other than PyTorch."""
