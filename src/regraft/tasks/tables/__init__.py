"""How a table becomes examples, in three steps.

1. `survey` samples the columns, and `roles` and `kinds` say what each could be.
2. `layout` settles what each is for. `asked` and `matching` are tried before it.
3. `examples` reads the rows by that layout, with `labels` for the targets.

The other modules each find and read one thing, such as options, trees or times.
"""
