"""Nothing is created without a plain yes, or anywhere but where the user said."""

import pytest


@pytest.mark.parametrize("answer", [b"", b"\n", b"y\n", b"yes please\n", b"\xff\nyes\n"])
def test_anything_but_a_plain_yes_creates_nothing(user, conformance, answer):
    run = conformance(answer)
    assert not run.succeeds()
    plan, _, verdict = run.output.partition("Type yes to go on:")
    assert all(word in plan for word in ("123456789012", "demo", "t3.medium", "Fargate profile", "IAM role"))
    assert "Nothing was created: the answer was not yes" in verdict
    assert user.writes() == []


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"ACCOUNT": "444455556666"}, "the credentials are of the account 123456789012, and not of 444455556666"),
        ({"ACCOUNT": "1234"}, "'1234' is not an account id"),
        ({"ACCOUNT": None}, "required: --account"),
        ({"CLUSTER": None}, "required: --cluster"),
        ({"CLUSTER": "missing"}, "No cluster found for name: missing"),
        ({"CLEAN": "conformance"}, "'conformance' is not the name of a run"),
    ],
)
def test_a_wrong_argument_is_refused_before_the_question(user, conformance, variables, message):
    run = conformance(**variables)
    assert not run.succeeds()
    assert message in run.output
    assert "Type yes" not in run.output
    assert user.writes() == []


def test_a_user_who_does_not_administer_the_cluster_is_refused(stranger, conformance):
    run = conformance()
    assert not run.succeeds()
    assert "is not an administrator of the cluster" in run.output
    assert stranger.writes() == []
