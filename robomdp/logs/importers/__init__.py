"""Opening other programs' file formats as tables.

`registry` lists the formats. Each one opens as a `table.Table`, which is read in chunks of rows.
`layout` holds what the user says about the columns.
"""
