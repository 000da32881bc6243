"""Reads a device text as a whole machine.

`pieces` cuts the text up, and `grouping` gathers the pieces into chips. `roles` decides which chips run the
model, `memory` what each size is, and `reading` puts the answer together.
"""
