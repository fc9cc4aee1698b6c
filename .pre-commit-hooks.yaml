- id: optmigrate
  name: optmigrate rewrite
  description: Rewrite Keras 2 optimizer code for Keras 3, with the same maths.
  entry: optmigrate rewrite --write
  language: python
  types_or: [python, jupyter]
  # Every batch would read the whole project again, and one run already uses all cores.
  require_serial: true
