"""Is a measured run believable, and if not, what probably happened?"""

from tokcast.models.check.checker import check, check_many, unverifiable
from tokcast.models.check.verdict import FLAGGED, Cause, CheckRequest, CheckResult, Metric

__all__ = ["FLAGGED", "Cause", "CheckRequest", "CheckResult", "Metric", "check", "check_many", "unverifiable"]
