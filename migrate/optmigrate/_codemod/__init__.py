"""The codemod: `source` reads and edits files, `resolve` follows names, and `rules` decide."""
