from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes


def given_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # it picks a backend, which a caller with axes may not want

    return pyplot.subplots(layout="constrained")[1]


def legend_beside(ax: Axes, lines: Sequence[Artist], names: Sequence[object]) -> None:
    """The names are a user's, so a dollar sign in one stays a dollar sign."""
    labels = list(map(str, names))
    legend = ax.legend(
        lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small"
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
