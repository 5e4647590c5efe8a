"""Tasks that are put aside to test a finished design. Do not read them or develop on them."""

HELD_OUT = []
