"""A visitor's files: received, unpacked, vetted, and opened as a source."""
