"""Why a run ended. Code reads the member; `Path.stop_reason` shows its sentence."""

from enum import StrEnum


class StopReason(StrEnum):
    REQUESTED_TIME = "reached the requested time"
    STEP_LIMIT = "cut short at the iteration limit"
    PAST_THE_MINIMUM = "the held-out loss passed its minimum"
    RISK_PASSED_ITS_MINIMUM = "the estimated error passed its minimum"
    MEASUREMENTS_FITTED = "the measurements are fitted exactly"
    LEVELLED_OFF = "the held-out loss levelled off"
    FITTED_EXACTLY = "the training rows are fitted exactly"
    ALL_FITTED_EXACTLY = "the data, held out or not, were fitted exactly"
    UNPENALIZED = "reached the unpenalized fit"
    AT_REST = "the flow came to rest"
    NO_SIGNAL = "no column varies with the target"
    TOO_FEW_VALUES = "too few values to hold any out, so no factors were fitted"
    MOST_FEATURES = "reached max_features"
    MOST_RANK = "the rank reached the most that max_rank and the number of measurements allow"
    MOST_ACTIVE = "cut short at the budget of active columns"
    OUT_OF_MEMORY = "cut short: the active columns outgrew their memory budget"

    @property
    def cut_short(self) -> bool:
        """Whether a later time might have been better."""
        return self in (StopReason.STEP_LIMIT, StopReason.MOST_ACTIVE, StopReason.OUT_OF_MEMORY)
