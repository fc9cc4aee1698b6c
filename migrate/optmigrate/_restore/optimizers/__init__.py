"""From a saved optimizer to a live one: complete its settings, choose its class, fill it."""
