"""Tests that cross folders. Unit tests sit beside their source."""
