"""The audit, the report and the review page."""

from oven.review.audit.running import Audit, audit
from oven.review.page.serving import ReviewPage, review
from oven.review.report import report

__all__ = ["Audit", "ReviewPage", "audit", "report", "review"]
