"""The thresholds by which a sparse fit ends its runs, and departs from the one-standard-error rule.

A likelihood ratio here is twice the log of a ratio of likelihoods, so one lucky column is worth about 1.
"""

# When the search ends after its first run.
CLEAR_AVERAGE = 0.25
"""Weights that are best shrunk by more iterate averaging than this are no larger than their noise."""
CLEAR_OVERLAP = 0.8
"""The mean Jaccard overlap of each fold's support with the full fit's. Luck does not repeat so well."""
SLIGHT_VARIANCE = 0.05
"""If estimating every weight adds less than this share to the loss, the way of shrinking hardly matters."""

# What keeps the seed from deciding the length of the list.
USUAL_AVERAGE, AVERAGE_SPREAD = 0.75, 0.25
"""A normal prior on iterate averaging, since a few unshrunk columns often tie with many shrunk ones."""
LARGE_GAIN, DENSE_ERRORS = 0.2, 2.0
"""A dense model that lowers the loss by a smaller share must do so by this many standard errors."""

# Whether any column is kept.
NULL_RATIO = 7.0
"""The held-out likelihood ratio over the empty model. A run's best point seldom has it in pure noise."""
DENSE_NULL_RATIO = 4.0
"""The same for a dense model of classes or survival, which still ranks rows when the signal is faint."""

# The ensemble.
STACKING_RIDGE = 0.1
"""See `stacking_weights`. With no penalty, the weights follow the noise of the folds."""
SMOOTH = 0.1
"""Columns that cancel to this share of their variance when their signs alternate are a spectrum."""

# When a run ends.
INTERPOLATED = 1e-3
"""The training loss over the least held-out loss, at which nothing is left to learn."""
SOARED = 3.0
"""The held-out loss over the empty model's. Weights that predict this badly only grow, and slowly."""
SPARE_FACTOR, SPARE_COLUMNS = 1.2, 15
"""The active columns must pass this multiple of those at the best time by this many, with no better loss."""
RISEN = 1.25
"""The held-out loss over its least that ends a dense run, once half of its gain is lost too."""
DENSE_FITTED = 0.5
"""The dense run's training loss must fall to this share of that at its best time, with no better loss."""
AT_REST = 1e-3
"""With every column active, a step that gains a smaller likelihood ratio is at the unpenalized fit."""
MOST_ACTIVE = 10_000
"""Bounds the time of a run in which every column of a huge table would otherwise enter."""
