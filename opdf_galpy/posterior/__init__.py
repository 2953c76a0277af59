"""The default method: one posterior over the potential and all that is fitted with it.

`point.Point` is the log posterior of one population, with its gradient, over named blocks. A block
is one file in `blocks`, which says how to add one, with its prior's numbers in `priors`.
`marginal` integrates the blocks out, and `draws` samples the potential's parameters.
"""
