"""Which accounts and regions a hub covers, and whether a policy says enough to deploy that."""

from dataclasses import dataclass

from kubetag.errors import BadInput
from kubetag.policy.model import Policy

# A bus policy holds 10,240 characters, and each listed account takes up to 40.
MAX_ACCOUNTS = 240


@dataclass(frozen=True)
class Footprint:
    """`account` and `region` are the hub's, or None when the stack can be deployed to any."""

    policy: Policy
    account: str | None
    region: str | None

    def __post_init__(self) -> None:
        policy = self.policy
        if policy.hub_region and self.region != policy.hub_region:
            raise BadInput(f"hub_region: is {policy.hub_region}, so the stack's env must name that region")
        if policy.regions and not self.region:
            raise BadInput("regions: needs the hub's own region; set hub_region, or the region in the stack's env")
        if self.accounts and policy.organization.stack_set and not policy.organization.root:
            raise BadInput(
                "accounts: the StackSet needs organization.root to reach them; "
                "set it, or set organization.stack_set: false and deploy the member template yourself"
            )
        if len(self.accounts) > MAX_ACCOUNTS:
            raise BadInput(
                f"accounts: lists {len(self.accounts)}, and an event bus can admit {MAX_ACCOUNTS} by id; "
                "use organizational_units"
            )

    @property
    def accounts(self) -> list[str]:
        """The listed accounts other than the hub's."""
        return [account for account in self.policy.accounts if account != self.account]

    @property
    def other_regions(self) -> list[str]:
        return [region for region in self.policy.regions if region != self.region]

    @property
    def covers_hub_region(self) -> bool:
        return not self.policy.regions or self.region in self.policy.regions

    @property
    def has_members(self) -> bool:
        return bool(self.accounts or self.policy.organizational_units)

    @property
    def is_wide(self) -> bool:
        return self.has_members or bool(self.other_regions)
