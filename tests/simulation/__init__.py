"""Random histories of changes, failures and repairs, after which each table must be right.

`origins` has the sources, each with a plain model of the rows that it stands for. `scenario` and
`periods` have the projects and the steps of a history. `histories` plays and shrinks those.
"""
