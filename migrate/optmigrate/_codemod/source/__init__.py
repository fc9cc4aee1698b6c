"""The user's files: finding, parsing, editing and writing them. Nothing here knows Keras."""
