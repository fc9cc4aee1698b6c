"""What Keras 3 removed and old programs call. The shims and rewritten code both use these."""
