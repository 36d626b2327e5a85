"""What a command says when the environment's kubeconfig leads to no cluster."""

import pytest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "no management cluster is configured"),
        ("", "no management cluster is configured"),
        ("users:\n- name: a\n  user: {token: hunter2\n", "cannot use the kubeconfig: it is not valid"),
        ("current-context: gone\n", "cannot use the kubeconfig: failed to load current context: gone"),
        ("contexts: [{name: a, context: {cluster: b}}]\n", "cannot use the kubeconfig: failed to determine"),
    ],
)
def test_a_broken_kubeconfig_is_told_from_a_missing_one(drover, tmp_path, monkeypatch, text, message):
    if text is not None:
        (tmp_path / "config").write_text(text)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    done = drover("status")
    assert done.returncode == 1
    assert message in done.stderr
    assert "hunter2" not in done.stderr
