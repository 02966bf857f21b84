"""Which accounts and regions a hub covers, and whether a policy says enough to deploy that."""

from kubetag.errors import BadInput
from kubetag.policy.model import Policy

# A bus policy holds 10,240 characters, and each listed account takes up to 40.
MAX_ACCOUNTS = 240


class Footprint:
    """`account` and `region` are the hub's, or None when the stack can be deployed to any."""

    def __init__(self, policy: Policy, account: str | None, region: str | None) -> None:
        self.policy = policy
        self.other_accounts = [each for each in policy.accounts if each != account]
        self.other_regions = [each for each in policy.regions if each != region]
        self.covers_hub_region = not policy.regions or region in policy.regions
        self.has_members = bool(self.other_accounts or policy.organizational_units)
        self.is_wide = self.has_members or bool(self.other_regions)
        if policy.hub_region and region != policy.hub_region:
            raise BadInput(f"hub_region: is {policy.hub_region}, so the stack's env must name that region")
        if policy.regions and not region:
            raise BadInput("regions: needs the hub's own region; set hub_region, or the region in the stack's env")
        if self.other_accounts and policy.organization.stack_set and not policy.organization.root:
            raise BadInput(
                "accounts: the StackSet needs organization.root to reach them; "
                "set it, or set organization.stack_set: false and deploy the member template yourself"
            )
        if len(self.other_accounts) > MAX_ACCOUNTS:
            raise BadInput(
                f"accounts: lists {len(self.other_accounts)}, and an event bus can admit {MAX_ACCOUNTS} by id; "
                "use organizational_units"
            )
