"""The thresholds by which a low-rank fit tries starts, ends runs and keeps parts. Data are of unit size."""

# Starts: each first singular value, as a share of the matrix's norm.
VANISHING = 0.0
"""The limit that adds one rank at a time. It senses a noiseless matrix in a few steps."""
TINY = 1e-28
"""Keeps noiseless data's weak directions apart from the error that the strong ones leave."""
SMALL = 1e-16
"""Directions enter one at a time, which suits a clear low rank."""
LARGE = 1e-6
"""Many directions enter together, which suits a slowly falling spectrum."""
WIDE_FROM = 1e-10
"""From a smaller start few columns enter, so most of a wide one's work would be wasted."""

# Which starts are worth trying, given the run from the small one.
NEARLY_EXACT = 1e-4
"""A held-out loss this low shows data with next to no noise, which the large start cannot improve on."""
GAP = 1.8
"""A ratio of neighbouring singular values that suggests a rank, and so a run of just that width."""
CLEAR_GAP = 25
"""A ratio that leaves no doubt of the rank, so the large start is skipped."""
WEAKEST_STRONG = 0.1
"""A gap below this share of the largest singular value lies within the noise, and ends no signal."""
OVERFITTED = 0.25
"""Training over held-out loss below which spurious directions are active, and a narrow run can do better."""
INTERPOLATED = 0.05
"""The same ratio, below which the data may be noiseless and the tiny start is tried."""

# When a run ends.
MAX_STEPS = 400
"""Several times what any benchmark needs, so reaching it is reported."""
EXACT = 1e-11
"""The loss that float32 factors can resolve."""
LEAST_FALL = 2e-4
"""A held-out loss that falls by a smaller share is resting, and must not keep a run alive."""
RISE_BY_CHANCE = 25
"""A rise counts past this share over the number of held-out values, since a few of them rise by chance."""
STILL_LEARNING = 0.85
"""The held-out loss also rises in a pause between two directions, but the training loss stays above this."""
SPARE_STEPS = 12
"""An inactive column enters within `-log(start)` steps. With these more and no gain, none is left to."""
SPENT = 0.1
"""Once the training loss is this share of the held-out loss, little residual is left to learn from."""
SPENT_STEPS, SPENT_FALL = 3, 0.004
"""A spent run ends when this many steps together lower the held-out loss by less than this share."""
RANKS_PAST_BEST = 6
"""Greedy updates past the best. While several equal directions are missing, finding one may not help yet."""

# What is kept.
INACTIVE = 1e-3
"""While every column is under this share of the norm, the loss hardly moves, and a refit can skip ahead."""
RANK_SHARE, RANK_FLOOR = 0.04, 1e-4
"""A component counts towards the rank if its size passes these shares of the error's and the data's."""
FEWEST_FOR_STACKING = 20
"""With fewer held-out cells of one pattern, its weights come from the cells of every pattern."""
STACKING_RIDGE = 0.02
"""Errors within a run move together, so a near tie between two fills is weak evidence for either."""
