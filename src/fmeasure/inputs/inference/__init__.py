"""All inference about how to read an input, for arrays and for files alike.

Each rule inspects profiles of the data, and then does one of three things:

- It leaves an explicit option as it is.
- It records the only plausible value of a field, with the reason, in a `SpecBuilder`.
- It raises `AmbiguousInputError` with the options that select each plausible value.

`search.resolve` runs the call again with each of those candidates, so that the error that users see
lists only complete candidates that run, and none is raised if they all give the same result.
"""
