"""How a project uses the rest of Keras, held against the catalog and Keras 3's own names."""
