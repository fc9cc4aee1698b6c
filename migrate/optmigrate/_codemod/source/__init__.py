"""The user's files: parsing, editing and writing them. Nothing here knows Keras."""
