"""The messages of the tilepool.v1 API. tools/generate_messages.py writes the modules here."""
