"""The `tilepool` command. docs/command.md is its manual."""
