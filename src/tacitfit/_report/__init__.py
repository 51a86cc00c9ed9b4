"""The HTML report: one self-contained page about a fitted model."""

from tacitfit._report.page import weight_scale, write_report

__all__ = ["weight_scale", "write_report"]
