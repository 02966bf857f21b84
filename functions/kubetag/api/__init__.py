"""kubetag as a library. `read` gives a survey of an account or a snapshot, and most other functions take one.

They return values and print nothing. Each is imported when it is first used, so that a command loads only its own.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kubetag.api.checking import apply as apply
    from kubetag.api.checking import check as check
    from kubetag.api.checkup.examine import doctor as doctor
    from kubetag.api.explaining import explain as explain
    from kubetag.api.exports import export as export
    from kubetag.api.objects import ObjectSource as ObjectSource
    from kubetag.api.operating import Operator as Operator
    from kubetag.api.reading import read as read
    from kubetag.api.reviews import read_plan as read_plan
    from kubetag.api.reviews import read_templates as read_templates
    from kubetag.api.reviews import review as review
    from kubetag.api.scope import Survey as Survey
    from kubetag.api.snapshots import snapshot as snapshot
    from kubetag.api.sweeping import sweep as sweep
    from kubetag.api.syncing import sync as sync
    from kubetag.api.teardowns import teardown as teardown
    from kubetag.api.undoing import undo as undo
    from kubetag.api.why_pending import why as why
    from kubetag.errors import BadInput as BadInput
    from kubetag.errors import KubetagError as KubetagError
    from kubetag.policy.load import load_policy as load_policy
    from kubetag.policy.load import parse_policy as parse_policy
    from kubetag.report.model import Report as Report
    from kubetag.report.review import Review as Review
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"kubetag.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return list(_MODULES)


_MODULES = {
    "read": "api.reading",
    "check": "api.checking",
    "explain": "api.explaining",
    "why": "api.why_pending",
    "teardown": "api.teardowns",
    "snapshot": "api.snapshots",
    "read_plan": "api.reviews",
    "read_templates": "api.reviews",
    "review": "api.reviews",
    "export": "api.exports",
    "apply": "api.checking",
    "undo": "api.undoing",
    "doctor": "api.checkup.examine",
    "sweep": "api.sweeping",
    "sync": "api.syncing",
    "Operator": "api.operating",
    "Survey": "api.scope",
    "ObjectSource": "api.objects",
    "Report": "report.model",
    "Review": "report.review",
    "load_policy": "policy.load",
    "parse_policy": "policy.load",
    "BadInput": "errors",
    "KubetagError": "errors",
}
