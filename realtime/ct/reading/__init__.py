"""Finds CT scans on disk, and reads them."""
