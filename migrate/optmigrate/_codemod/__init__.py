"""The codemod: `files` are read, `facts` drawn from their syntax trees, and `rules` edit them."""
