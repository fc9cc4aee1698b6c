"""Edits to a text. libcst sees only the fragments that change, so no other byte can."""
