"""Only what stored pickles name."""
