"""`kubetag demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from kubetag import api
from kubetag.cli import options as o
from kubetag.cli.report_view import show_changes
from kubetag.cli.terminal import print_json, quote, say
from kubetag.sandbox import require_moto
from kubetag.state.record import Json


def demo(output: o.Output = o.Format.TEXT) -> None:
    """Watch kubetag at work in a made-up account. Needs no AWS account."""
    require_moto()
    from kubetag.cli import explain_view, why_view
    from kubetag.sandbox.story import INGRESS, POLICY, STAGING, scenes

    if output is o.Format.JSON:
        print_json({"scenes": [{"title": each.title, "story": each.story, "alerts": each.alerts} for each in scenes()]})
        return
    say(("kubetag demo", "bold"), ": the real Lambda handlers, in a made-up account. Nothing reaches AWS.")
    say()
    say("A shop runs the EKS cluster blue in the VPC shop-prod, and has deployed kubetag with this policy:")
    say()
    for line in POLICY.splitlines():
        say((line, "dim"), indent=4)
    for number, scene in enumerate(scenes(), 1):
        say()
        say((f"{number}. {scene.title}", "bold cyan"))
        say(scene.story, indent=3)
        say()
        for alert in scene.alerts:
            quote("From the SNS topic", [f"Subject: {alert['subject']}", *alert["text"].splitlines()[1:]])
        if scene.asks == "apply":
            _approve(next(each for alert in scene.alerts for each in alert["findings"] if each["approval"]), POLICY)
        elif scene.asks == "why":
            why_view.show(api.why(api.read(objects=api.ObjectSource(manifests=[INGRESS], cluster=STAGING))))
        elif scene.asks == "explain":
            explain_view.show_explanations(api.explain(api.read(), STAGING).explanations)
    say()
    say("Next, look at your own account, read-only: ", ("kubetag check", "bold"))


def _approve(finding: Json, policy: str) -> None:
    say("They are for load balancers, so someone runs the alert's command:", indent=3)
    say()
    with TemporaryDirectory() as folder:
        survey = api.read(api.parse_policy(policy))
        report = api.apply(survey, finding=finding["id"], journal=Path(folder, "journal.jsonl"))
    show_changes(report.outcomes[0])
