"""Limits on what a file may declare, set well above real models. docs/convert.md lists them."""

EXPANSION = 200
"""Arrays, and the members of a zip, may add up to this many times the file's size ..."""
ALLOWANCE = 64 << 20
"""... plus this many bytes, so that a small file of zeros can compress as well as it likes."""
SPARE_WEIGHTS = 16_000_000
"""A config may ask for twice the weights that the file holds, and this many more."""
CONFIG_BYTES = 256 << 20
CONFIG_DEPTH = 100
"""Levels of JSON. Each model inside another adds three; a plain model needs under ten."""
