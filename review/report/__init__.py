"""`oven report`: a build described in one self-contained page."""

from oven.review.report.writing import Report, report

__all__ = ["Report", "report"]
