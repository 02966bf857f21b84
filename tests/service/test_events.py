import pytest

from kubetag.sandbox.calls import CONSOLE, TERRAFORM, Caller
from kubetag.sandbox.cloud import ACCOUNT, REGION
from kubetag.sandbox.stack import OWN_ROLE
from kubetag.state.record import Place
from tests.keys import ELB, INTERNAL_ELB
from tests.service.rig import DECLARED, HOUR, MINUTE, QUIET, healthy, messy, said, settled_sweep, told


def test_a_new_associated_subnet_is_tagged_and_alerted_in_one_invocation_if_its_role_is_declared(start):
    stack, wire = start(DECLARED)
    net = healthy(stack.aws)
    subnet = net.subnet("public-c", "c", "public")
    stack.hear(TERRAFORM.create_subnet(net.vpc, subnet))
    (alert,) = stack.alerts()
    stack.run(HOUR)
    assert net.tags(subnet)[ELB] == "1"
    assert said(alert) == ["fixed role-missing"]
    assert "CreateSubnet by arn:aws:sts::123456789012:assumed-role/network-ci/session using Terraform" in alert["text"]
    assert (stack.invocations["events"], wire.reads, wire.writes) == (1, 1, 1)


def test_a_subnet_not_yet_associated_is_read_twice_more_and_its_alert_says_who_made_it(start):
    stack, wire = start()
    net = healthy(stack.aws)
    subnet = net.subnet("public-c", "c", None)
    stack.hear(TERRAFORM.create_subnet(net.vpc, subnet))
    net.associate(subnet, "public")
    assert wire.writes == 0
    stack.run(HOUR)
    assert net.tags(subnet)[ELB] == "1"
    assert stack.invocations["events"] == 3  # One sees the association, and one that nothing has changed since.
    (alert,) = stack.alerts()
    assert [(actor["call"], actor["tool"]) for actor in alert["actors"]] == [("CreateSubnet", "Terraform")]


@pytest.mark.parametrize(
    ("policy", "written"), [("mode: enforce", None), ("{mode: enforce, infer_roles: always}", "1")]
)
def test_a_subnet_left_on_the_main_table_is_judged_by_it_once_it_is_quiet(start, policy, written):
    stack, _ = start(policy)
    net = healthy(stack.aws)
    routes = net.ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [net.vpc]}])["RouteTables"]
    (main,) = (each["RouteTableId"] for each in routes if any(link["Main"] for link in each["Associations"]))
    net.ec2.create_route(RouteTableId=main, DestinationCidrBlock="0.0.0.0/0", NatGatewayId=net.nat)
    subnet = net.subnet("apps-c", "c", None)
    stack.hear(TERRAFORM.create_subnet(net.vpc, subnet))
    stack.run(QUIET - 1)
    assert INTERNAL_ELB not in net.tags(subnet)
    assert told(stack) == []
    stack.run(1)
    assert net.tags(subnet).get(INTERNAL_ELB) == written
    assert told(stack) == [["fixed role-missing" if written else "opened role-missing"]]


def test_a_harmless_event_is_not_blamed_for_what_a_later_sweep_finds(start):
    stack, _ = start()
    net = healthy(stack.aws)
    net.tag(net.vpc, {"Owner": "shop"})
    stack.hear(CONSOLE.create_tags(net.vpc, {"Owner": "shop"}))
    net.subnet("public-c", "c", "public")
    stack.run(HOUR)
    settled_sweep(stack)
    (alert,) = stack.alerts()
    assert alert["actors"] == []


def test_failed_calls_own_writes_and_uncovered_places_cause_no_aws_call(start):
    stack, wire = start()
    failed = TERRAFORM.create_subnet("vpc-0a", "subnet-0a")
    failed["detail"]["errorCode"] = "Client.InvalidSubnet.Conflict"
    stack.hear(
        failed,
        Caller(OWN_ROLE, "Boto3 kubetag").create_tags("subnet-0a", {ELB: "1"}),
        TERRAFORM.create_tags("i-0a", {"Name": "node"}),
        TERRAFORM._replace(region="eu-west-1").create_subnet("vpc-0a", "subnet-0a"),
        TERRAFORM._replace(account="999999999999").create_subnet("vpc-0a", "subnet-0a"),
    )
    assert (wire.calls, stack.waiting, stack.dead_letters) == ([], [], [])


def test_a_batch_reads_each_of_its_vpcs_once(start):
    stack, wire = start()
    nets = [healthy(stack.aws, name) for name in ("blue", "green")]
    stack.hear(*(CONSOLE.create_tags(subnet, {"a": "b"}) for net in nets for subnet in net.subnets.values()))
    assert (stack.invocations["events"], wire.reads) == (1, 2)


def hide(wire, subnet):
    wire.edit["DescribeSubnets"] = lambda _, answer: answer.update(
        Subnets=[each for each in answer["Subnets"] if each["SubnetId"] != subnet]
    )


@pytest.mark.parametrize("names_its_vpc", [True, False])
def test_a_subnet_that_is_not_visible_yet_is_looked_for_again(start, names_its_vpc):
    stack, wire = start(DECLARED)
    net = healthy(stack.aws)
    subnet = net.subnet("public-c", "c", "public", {"a": "b"})
    hide(wire, subnet)
    stack.hear(TERRAFORM.create_subnet(net.vpc, subnet) if names_its_vpc else TERRAFORM.create_tags(subnet, {"a": "b"}))
    stack.run(20)
    assert wire.writes == 0
    wire.mend()
    stack.run(MINUTE)
    assert net.tags(subnet)[ELB] == "1"
    assert "Terraform" in stack.alerts()[0]["text"]


@pytest.mark.parametrize("names_its_vpc", [True, False])
def test_a_subnet_that_never_shows_is_given_up_within_four_more_looks(start, names_its_vpc):
    stack, _ = start()
    vpc, gone = healthy(stack.aws).vpc, "subnet-0dead"
    stack.hear(TERRAFORM.create_subnet(vpc, gone) if names_its_vpc else TERRAFORM.create_tags(gone, {"a": "b"}))
    stack.run(HOUR)
    assert (stack.waiting, stack.dead_letters, stack.alerts()) == ([], [], [])
    assert stack.invocations["events"] == (5 if names_its_vpc else 4)


def test_a_deletion_that_names_no_vpc_is_placed_by_what_was_last_read(start):
    stack, _ = start()
    net = messy(stack.aws, "old")
    stack.sweep()
    assert told(stack) == [["opened role-route-mismatch"]]
    net.ec2.delete_subnet(SubnetId=net.subnets["wrong"])
    stack.hear(TERRAFORM.event("ec2", "DeleteSubnet", {"subnetId": net.subnets["wrong"]}))
    stack.run(QUIET)
    assert told(stack) == [["resolved role-route-mismatch"]]
    assert stack.invocations["work"] == 1


def test_an_unknown_deletion_starts_a_sweep_only_before_the_first_one(start):
    stack, _ = start()
    for _ in range(2):
        stack.hear(TERRAFORM.event("ec2", "DeleteSubnet", {"subnetId": "subnet-0dead"}))
        stack.run(HOUR)
        assert stack.invocations["work"] == 1


def test_an_event_too_large_for_cloudtrail_to_keep_its_request_starts_a_sweep(start):
    stack, _ = start()
    net = healthy(stack.aws)
    stack.sweep()
    net.untag(net.subnets["public-a"], ELB)
    stack.hear(TERRAFORM.event("ec2", "DeleteTags", None))
    stack.run(QUIET)
    assert net.tags(net.subnets["public-a"])[ELB] == "1"


@pytest.mark.parametrize("poison", ["not JSON", "[]", '{"detail": 7}', '{"kubetag": 2}', '{"kubetag": 1}'])
def test_a_poison_message_becomes_a_dead_letter_without_holding_up_its_batch(start, poison):
    stack, wire = start(DECLARED)
    net = healthy(stack.aws)
    subnet = net.subnet("public-c", "c", "public")
    stack.hear(poison, TERRAFORM.create_subnet(net.vpc, subnet))
    assert net.tags(subnet)[ELB] == "1"
    stack.run(2 * HOUR)
    assert [each.body for each in stack.dead_letters] == [poison]
    assert wire.reads == 1


def test_one_vpcs_failed_write_brings_back_only_that_vpc(start):
    stack, wire = start(DECLARED)
    nets = [healthy(stack.aws, name) for name in ("blue", "green")]
    bad, good = (net.subnet("public-c", "c", "public") for net in nets)
    wire.fail("CreateTags", "InternalError", 500, when=lambda call: bad in call.body)
    stack.hear(*(TERRAFORM.create_subnet(net.vpc, net.subnets["public-c"]) for net in nets))
    assert nets[1].tags(good)[ELB] == "1"
    assert [nets[0].vpc in message.body for message in stack.waiting] == [True]
    wire.mend()
    stack.run(HOUR)
    assert nets[0].tags(bad)[ELB] == "1"
    assert told(stack) == [["fixed role-missing"]] * 2


@pytest.mark.parametrize(("code", "status", "dead"), [("InternalError", 500, 1), ("UnauthorizedOperation", 403, 0)])
def test_a_failed_look_up_does_not_hold_up_events_that_name_their_vpc(start, code, status, dead):
    stack, wire = start(DECLARED)
    net = healthy(stack.aws)
    subnet = net.subnet("public-c", "c", "public")
    wire.fail("DescribeSecurityGroups", code, status, when=lambda call: "group-id" in call.body)
    stack.hear(CONSOLE.create_tags("sg-0a", {"a": "b"}), TERRAFORM.create_subnet(net.vpc, subnet))
    assert net.tags(subnet)[ELB] == "1"
    stack.run(2 * HOUR)
    assert len(stack.dead_letters) == dead


def test_a_fix_that_a_throttled_read_put_off_raises_no_finding(start):
    stack, wire = start(DECLARED)
    net = healthy(stack.aws)
    wire.fail("DescribeLoadBalancers", "Throttling")
    stack.hear(TERRAFORM.create_subnet(net.vpc, net.subnet("public-c", "c", "public")))
    stack.run(10 * MINUTE)
    wire.mend()
    stack.run(HOUR)
    assert told(stack) == [["fixed role-missing"]]


def test_a_batch_short_of_time_hands_on_the_vpcs_that_are_left(start):
    stack, wire = start(DECLARED)
    nets = [healthy(stack.aws, name) for name in ("blue", "green")]
    subnets = [net.subnet("public-c", "c", "public") for net in nets]
    wire.once("CreateTags", lambda _: setattr(stack, "now", stack.now + 100))
    stack.hear(*map(TERRAFORM.create_subnet, (net.vpc for net in nets), subnets))
    assert [nets[0].tags(subnet)[ELB] for subnet in subnets] == ["1", "1"]
    assert stack.invocations["events"] == 2


def terraform_apply(net):
    """Changes the VPC call by call, and yields each call's event: 1,000 of them."""
    events = []
    for name, zone in [(route, zone) for route in ("public", "private") for zone in "cde"]:
        events.append((name, net.subnet(f"{name}-{zone}", zone, None)))
        yield TERRAFORM.create_subnet(net.vpc, events[-1][1])
    for route, subnet in events:
        for n in range(163):
            net.tag(subnet, {"revision": str(n)})
            yield TERRAFORM.create_tags(subnet, {"revision": str(n)})
        net.associate(subnet, route)
        yield TERRAFORM.associate(net.tables[route], subnet)
    net.tag(net.subnets["private-a"], {"kubernetes.io/role/internal_elb": "1"})
    for _ in range(10):
        yield TERRAFORM.create_tags(net.subnets["private-a"], {"kubernetes.io/role/internal_elb": "1"})


@pytest.mark.parametrize(("batch", "minutes"), [(100, 0), (25, 30), (5, 10)])
def test_a_thousand_events_of_one_apply_cost_at_most_twenty_reads_and_one_alert(start, batch, minutes, record_property):
    stack, wire = start()
    net = healthy(stack.aws)
    for n, event in enumerate(terraform_apply(net), 1):
        stack.put(event)
        if n % batch == 0:
            stack.run(minutes * MINUTE * batch / 1000)
        elif minutes and n < 20:
            stack.run()  # An apply starts slowly.
    stack.run(HOUR)
    record_property("reads", wire.reads)
    assert n == 1000
    assert wire.reads <= 20
    assert told(stack) == [["fixed role-missing"] * 2 + ["opened key-typo"]]
    assert (stack.waiting, stack.dead_letters) == ([], [])


def test_fixes_made_early_in_an_apply_wait_for_its_one_alert(start):
    stack, _ = start(DECLARED)
    net = healthy(stack.aws)
    for zones in ("cd", "e"):
        for zone in zones:
            subnet = net.subnet(f"public-{zone}", zone, "public")
            stack.put(TERRAFORM.create_subnet(net.vpc, subnet), TERRAFORM.associate(net.tables["public"], subnet))
        stack.run(20)
        assert net.tags(subnet)[ELB] == "1"
    stack.run(HOUR)
    assert told(stack) == [["fixed role-missing"] * 2]


def test_batches_that_found_the_vpc_busy_in_a_burst_force_no_reads(start):
    stack, wire = start()
    net = healthy(stack.aws)
    net.tag(net.vpc, {"a": "b"})
    stack.hear(CONSOLE.create_tags(net.vpc, {"a": "b"}))
    place = Place(ACCOUNT, REGION, net.vpc)
    for _ in range(30):
        with stack.table.lease(place):
            stack.hear(*[TERRAFORM.create_tags(net.vpc, {"a": "b"})] * 30)
        stack.run(31)
    stack.run(HOUR)
    assert 2 < wire.reads <= 10
