import time
from datetime import date
from pathlib import Path

import pytest

from kubetag.errors import BadInput
from kubetag.policy.load import MAX_BYTES, load_policy, parse_policy
from kubetag.policy.model import Policy

FULL = """\
mode: enforce
clusters:
  - name: ci-*
    network: shared
  - name: ci-7
    vpc: vpc-0a1b2c3d
    controllers: [lbc@2.4.0, ccm]
    cloud_routes: false
    labels: {Team: Payments}
subnets:
  - match: {tags: {Name: "*-db-*"}}
    roles: []
  - match: {tags: {Tier: public}}
    roles: [elb]
rules:
  stale-cluster-tag: ignore
exceptions:
  - {resource: subnet-0a1b2c3d, rule: role-route-mismatch, reason: DMZ, until: 2027-03-01}
alerts: {remind_after: 2d}
"""


def test_with_no_file_kubetag_audits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not load_policy().enforcing


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n", "clusters:\nalerts:\n"])
def test_a_file_that_says_nothing_is_the_default(text):
    assert parse_policy(text) == Policy()


def test_the_projects_own_policy_audits():
    assert load_policy(Path(__file__).parents[2] / "kubetag.yaml").mode == "audit"


@pytest.mark.parametrize("typed", ["0042", "no", "1.10", "1e3", "0x1F", "2027-03-01", "null", "~", "12:30", "True"])
def test_a_label_stays_what_was_typed(typed):
    (cluster,) = parse_policy(f"clusters:\n- name: blue\n  labels:\n    {typed}: {typed}").clusters
    assert cluster.labels == {typed: typed}


def test_an_account_id_keeps_its_leading_zeros():
    assert parse_policy("accounts: [001122334455]").accounts == ("001122334455",)


@pytest.mark.parametrize(
    "saved",
    [
        FULL.replace("\n", "\r\n").encode(),
        FULL.encode("utf-8-sig"),
        FULL.replace("\n", "\n\n").encode(),
        FULL.replace("mode: enforce", "Mode: ENFORCE").replace("false", "No").replace("[elb]", "ELB").encode(),
    ],
)
def test_a_file_as_people_save_it_is_the_same_policy(saved, tmp_path):
    (tmp_path / "p.yaml").write_bytes(saved)
    assert load_policy(tmp_path / "p.yaml") == parse_policy(FULL)


def test_tag_keys_and_values_keep_their_case():
    policy = parse_policy(FULL)
    assert policy.clusters[1].labels == {"Team": "Payments"}
    assert policy.intent("subnet-1", "vpc-1", {"Tier": "public"})
    assert not policy.intent("subnet-1", "vpc-1", {"Tier": "Public"})
    assert not policy.intent("subnet-1", "vpc-1", {"tier": "public"})


def test_the_first_matching_subnet_entry_wins():
    assert parse_policy(FULL).intent("subnet-1", "vpc-1", {"Name": "a-db-1", "Tier": "public"}).roles == ()


def test_an_exact_name_beats_a_glob_but_only_in_its_own_vpc():
    policy = parse_policy(FULL)
    assert policy.cluster_entry("ci-7", "1", "r", "vpc-0a1b2c3d").name == "ci-7"
    assert policy.cluster_entry("ci-7", "1", "r", "vpc-ffff").name == "ci-*"
    assert not policy.declares("ci-8", "1", "r")


def test_an_exception_holds_through_its_last_day():
    (entry,) = parse_policy(FULL).exceptions
    assert [entry.has_expired(date(2027, 3, day)) for day in (1, 2)] == [False, True]


def test_anchors_and_merges_work():
    policy = parse_policy("clusters:\n- &base {name: a, network: shared}\n- {<<: *base, name: b}")
    assert [(each.name, each.shared) for each in policy.clusters] == [("a", True), ("b", True)]


def test_of_two_merges_the_first_holds():
    (cluster,) = parse_policy("clusters:\n- <<: {name: a}\n  <<: {name: b, network: shared}").clusters
    assert (cluster.name, cluster.shared) == ("a", True)


def test_the_longest_labels_may_be_shared_by_aliases_for_200_000_values():
    labels = ", ".join(f"{n:k>128}: {'v' * 256}" for n in range(48))
    others = "".join(f"- {{name: c{n}, labels: *all}}\n" for n in range(1950))
    assert len(parse_policy(f"clusters:\n- {{name: a, labels: &all {{{labels}}}}}\n{others}").clusters[-1].labels) == 48


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("mode: enforc", "p:1: mode: 'enforc' is not valid here; did you mean 'enforce'?"),
        ("clusters:\n- name: a\n  netwrk: shared", "p:3: clusters[0].netwrk: unknown key; did you mean 'network'?"),
        ("rules: {role-mising: fix}", "did you mean 'role-missing'?"),
        ("rules: {tag-limit: fix}", "valid: ignore, alert"),
        ("rules: {role-missing: off}", "is not valid here; valid: ignore, alert, fix"),
        ("clusters: [{vpc: vpc-1}]", "lacks the key 'name'"),
        ("clusters: [{name: a, controllers: [lcb]}]", "did you mean 'lbc'?"),
        ("clusters: [{name: a, cloud_routes: maybe}]", "is not true or false"),
        ("clusters: [{name: a}, {name: a}]", "repeats clusters[0]"),
        ("clusters:\n- name: a\n  labels:\n    team:", "p:4: clusters[0].labels.team: has no value"),
        ("mode: audit\nmode: enforce", "p:2: is not valid YAML: a key is given twice, first on line 1"),
        ("mode: audit\nMode: enforce", "p:2: mode: is given twice, first on line 1"),
        ("subnets:\n- match: {}\n  roles: [elb]", "must not be empty"),
        ("subnets:\n- match: {vpc: vpc-1}\n  roles:", "write [] for none"),
        ("subnets:\n- match:\n    tags:\n      Name: *-db", "needs quotes"),
        ("clusters:\n\t- name: a", "use spaces"),
        ("exceptions: [{resource: a, rule: key-typo, until: 2027-02-30}]", "is not a date"),
        ("exceptions: [{resource: a, rule: key-typo, until: 01/02/2027}]", "YYYY-MM-DD"),
        ("mode: audit\n---\nmode: enforce", "single document"),
        ("- mode", "must be a mapping"),
        ("mode: !Ref Mode", "is a YAML tag"),
        ("sweep: {every: 1m}", "from 5m to 1d"),
        ("organizational_units: [r-ab12]", "needs organization.id"),
    ],
)
def test_a_mistake_is_named_with_its_place(text, said):
    with pytest.raises(BadInput) as error:
        parse_policy(text, "p")
    assert said in str(error.value)


def test_a_webhook_url_put_in_the_policy_is_not_echoed():
    with pytest.raises(BadInput, match="Secrets Manager") as error:
        parse_policy("alerts: {slack_webhook_secret: 'https://hooks.example/T0/B0/s3cret'}")
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"#" * (MAX_BYTES + 1), "larger than the limit of 1 MiB"),
        (b"mode: caf\xe9", "not UTF-8"),
    ],
    ids=["size", "encoding"],
)
def test_input_past_a_limit_is_refused_quickly(data, said, tmp_path):
    (tmp_path / "p.yaml").write_bytes(data)
    start = time.process_time()
    with pytest.raises(BadInput, match=said):
        load_policy(tmp_path / "p.yaml")
    assert time.process_time() - start < 5
