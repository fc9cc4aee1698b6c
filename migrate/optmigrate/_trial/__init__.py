"""One run of a user's program: isolated, repeatable and recorded."""
