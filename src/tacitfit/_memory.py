"""Refusing input that cannot fit, before anything is allocated for it."""

import psutil

# A fit keeps a few dozen numbers for each row and column, however few cells are stored.
BYTES_PER_ROW_OR_COLUMN = 400


def check_fits(n_bytes: float, what: str, advice: str = "") -> None:
    limit = psutil.virtual_memory().total
    if n_bytes > limit:
        raise ValueError(
            f"{what} needs about {n_bytes / 1e9:,.0f} GB; "
            f"the limit is this machine's memory, {limit / 1e9:,.0f} GB. {advice}".strip()
        )


def check_shape_fits(source: object, shape: tuple[int, ...], stored_cells: int) -> None:
    n_bytes = BYTES_PER_ROW_OR_COLUMN * sum(shape) + 16 * stored_cells
    size = " x ".join(f"{length:,}" for length in shape)
    check_fits(n_bytes, f"{source}, which is {size} with {stored_cells:,} stored cells,")
