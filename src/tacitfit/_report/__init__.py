"""The HTML report: one self-contained page about a fitted model."""

from tacitfit._report.page import write_report
from tacitfit._report.wording import score_summary, weight_scale

__all__ = ["score_summary", "weight_scale", "write_report"]
