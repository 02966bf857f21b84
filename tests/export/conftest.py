from tests.review.cloudformation.conftest import save
from tests.review.terraform.conftest import offline

__all__ = ["offline", "save"]
