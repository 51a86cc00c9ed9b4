"""The HTML report: one self-contained page about a fitted model."""

from tacitfit._report.page import write_report

__all__ = ["write_report"]
