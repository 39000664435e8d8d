"""The report and the review page."""

from oven.review.page.serving import ReviewPage, review
from oven.review.report import report

__all__ = ["ReviewPage", "report", "review"]
