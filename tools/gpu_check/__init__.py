"""Checks tilepool on a real GPU. `pack` writes the folder that `report` runs from."""
