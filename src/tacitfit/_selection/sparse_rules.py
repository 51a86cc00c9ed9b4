"""The thresholds by which a sparse fit ends runs and chooses among them.

Evidence is twice the log of a ratio of held-out likelihoods, so one lucky column is worth about 1.
"""

from tacitfit._selection.candidates import Margin

# Whether the first run is clearly sparse, and so is returned alone.
CLEAR_AVERAGE = 0.25
"""Weights that are best shrunk by more than this are no larger than their noise."""
CLEAR_OVERLAP = 0.65
"""The mean Jaccard overlap of each fold's columns with the full fit's. Luck does not repeat so well."""

# The average of a run that is not clearly sparse.
USUAL_AVERAGE, AVERAGE_SPREAD = 0.75, 0.25
"""A normal prior. A few unshrunk columns often tie with many shrunk ones, and the seed must not decide."""

# Whether any column is kept.
SPARSE_EVIDENCE = 8.0
"""Over the empty model. The best of a run's times and averages seldom finds this much in pure noise."""
DENSE_EVIDENCE = 4.0
"""The same for the dense run, which has fewer ways to be lucky."""
DENSE_EVIDENCE_OF_NUMBERS = 7.0
"""Where the noise has a scale of its own to estimate, and no bound, luck reaches further."""

# When a later run replaces the short list.
DENSE_MARGINS = (Margin(share=0.2, errors=1.0), Margin(errors=2.0))
"""Giving up the list takes a large gain or a sure one."""
GENTLE_MARGINS = (Margin(errors=0.5),)
"""Depth 2 only lengthens the list, so a likely gain will do."""

# The ensemble.
EVENNESS = 0.5
"""See `combine`. Shares that are fitted with no charge follow the noise of the folds."""
ALONE_MARGINS = (Margin(errors=3.0),)
"""By which a clearly sparse run must beat a dense one to stand alone. A needless average costs little."""
DAMPING = 1.0
"""The power of its spikiness that slows a column. A spread that comes from a few rows tells little."""
ONE_UNIT = 100.0
"""A column with this many times the median spread is in another unit, and unscaled would do all the work."""
SMOOTH = 0.1
"""Columns that cancel to this share of their variance when signs alternate are a spectrum."""

# When a run ends.
STILL_FALLING = 0.999
"""A held-out loss below this share of the last one is improving, however well the training rows fit."""
INTERPOLATED = 1e-3
"""Training over held-out loss at which nothing is left to learn."""
SOARED = 3.0
"""Held-out loss over the empty model's. Weights that predict this badly only grow."""
RISEN = 1.02
"""Held-out loss over its least, above what the wake-up of one false column causes."""
RISEN_EVIDENCE = 10.0
"""What that rise amounts to in 500 rows. With many more, false columns cost a far smaller share."""
SPARE_WHEN_RISEN, SPARE_WHEN_LEVEL = (1.2, 12), (2.0, 60)
"""A multiple of the columns at the best time, and a number more, that must wake in vain."""
DENSE_RISEN, DENSE_FITTED = 1.1, 0.5
"""The dense run's held-out and training losses over those at its best time. Spectra pause between dips."""
REST_STEPS, AT_REST = 4, 1e-8
"""A training loss that falls by a smaller share in these steps is that of the unpenalized fit."""
MOST_ACTIVE = 10_000
"""Bounds the time of a run that would otherwise wake every column of a huge table."""
