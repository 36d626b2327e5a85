#!/usr/bin/env bash
# Run by `make demo`, inside the sandbox: all three kinds come up, one group is replaced under load, and a bad image is
# stopped at its canary.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${SANDBOX_URL:?this changes the cluster that KUBECONFIG names, so run it as: make demo}"

PATIENCE=180
BUDGET=3

heading() { printf '\n==> %s\n\n' "$1"; }
target() { kubectl --kubeconfig "$TARGET_KUBECONFIG" "$@"; }
show() { printf '$ %s\n' "$*" && "$@"; }

# Prints how many requests the sandbox's load balancer has sent, and how many of them were lost.
traffic() {
  python - <<'PYTHON'
import json, os, urllib.request

counts = json.load(urllib.request.urlopen(os.environ["SANDBOX_URL"] + "/traffic"))
print(counts["sent"], counts["lost"] + counts["refused"])
PYTHON
}

show_nodes() {
  local columns='NODE:.metadata.name,TYPE:.metadata.labels.node\.kubernetes\.io/instance-type'
  columns+=',ROLE LABEL:.metadata.labels.role,TAINT:.spec.taints[*].key'
  columns+=',VALUE:.spec.taints[*].value,EFFECT:.spec.taints[*].effect'
  target get nodes --sort-by=.metadata.labels.role -o custom-columns="$columns" "$@"
}

# Registers an image whose nodes join, and on which no pod starts.
bad_image() {
  python - <<'PYTHON'
import json, os, urllib.request

request = urllib.request.Request(os.environ["SANDBOX_URL"] + "/amis", b'{"breaksPods": true}')
print(json.load(urllib.request.urlopen(request))["imageId"])
PYTHON
}

# Prints each thing that an object says, until it is Ready and up to date with its spec, or has the reason $2.
follow() {
  local fields='{.metadata.generation} {.status.observedGeneration}'
  fields+=' {.status.conditions[?(@.type=="UpToDate")].status}/{.status.conditions[?(@.type=="Ready")].status}'
  fields+=' {.status.conditions[?(@.type=="Ready")].reason}: {.status.conditions[?(@.type=="Ready")].message}{"\n"}'
  local generation observed state news last=
  while read -r generation observed state news; do
    [[ $generation == "$observed" ]] || continue
    [[ $news == "$last" ]] || printf '  %-27s %s\n' "$1" "$news"
    last=$news
    if [[ $state == True/True || $news == "${2:-}:"* ]]; then
      kill $!
      return
    fi
  done < <(exec kubectl get "$1" --watch --request-timeout="${PATIENCE}s" -o jsonpath="$fields")
  echo "$1 did not become Ready" >&2
  return 1
}

heading "Apply a managed group, a self-managed group and a Fargate profile"
show kubectl apply -f examples/quickstart
echo
followers=()
for object in nodegroup/web selfmanagednodegroup/batch fargateprofile/jobs; do
  follow "$object" &
  followers+=($!)
done
for follower in "${followers[@]}"; do wait "$follower"; done
echo
show kubectl get drover

heading "The nodes have joined the EKS cluster, with their labels and taints"
show_nodes

heading "aws-auth has their roles, and everyone else's entries as they were"
target get configmap aws-auth -n kube-system -o jsonpath='{.data.mapRoles}'

heading "Run a mixed workload on the group \"web\". Of the shop's four pods, $BUDGET must always be up"
target apply -f examples/workload.yaml
target wait statefulset/queue --for=jsonpath='{.status.readyReplicas}'=1 --timeout="${PATIENCE}s"
target wait database/orders --for=jsonpath='{.status.primary}' --timeout="${PATIENCE}s"
target wait deployment/shop --for=jsonpath='{.status.readyReplicas}'=4 --timeout="${PATIENCE}s"
ready_counts=$(mktemp)
kubectl --kubeconfig "$TARGET_KUBECONFIG" get deployment/shop --watch \
  -o jsonpath='{.status.readyReplicas}{"\n"}' >"$ready_counts" &
watcher=$!
trap 'kill "$watcher"; rm -f "$ready_counts"' EXIT

heading "Change its instance type, which EKS cannot do in place, and tell drover what the workload needs"
edit='{"spec": {
    "instanceTypes": ["m6i.large"],
    "startupTaints": [{"key": "example.com/agent-starting", "effect": "NoSchedule"}],
    "rollout": {"drain": {"loadBalancerDelay": "5s", "restartSingletons": true}}}}'
echo "\$ kubectl patch nodegroup/web --type=merge -p '$edit'"
kubectl patch nodegroup/web --type=merge -p "$edit"
echo
follow nodegroup/web
target wait deployment/shop --for=jsonpath='{.status.readyReplicas}'=4 --timeout="${PATIENCE}s" >/dev/null
target wait pod/queue-0 --for=condition=Ready --timeout="${PATIENCE}s" >/dev/null
target wait job/report --for=condition=Complete --timeout="${PATIENCE}s" >/dev/null
echo
show_nodes -l role=web

fewest=$(sort -n "$ready_counts" | sed -n 1p)
printf '\nThe fewest pods up at any moment: %s of 4. The budget asks for %s.\n' "${fewest:-0}" "$BUDGET"
read -r sent lost <<<"$(traffic)"
printf 'Requests lost: %s of %s. The Job finished, and the queue has its disk again.\n' "$lost" "$sent"
((${fewest:-0} >= BUDGET && sent > 0 && lost == 0))

heading "Give it an image that boots, turns Ready and breaks every pod. One node is to try it first"
image=$(bad_image)
edit='{"spec": {"amiID": "'$image'", "rollout": {
    "steps": [{"nodes": 1, "soak": "30m"}], "verify": {"timeout": "10s"}, "drain": {"restartSingletons": false}}}}'
echo "\$ kubectl patch nodegroup/web --type=merge -p '$edit'"
kubectl patch nodegroup/web --type=merge -p "$edit"
echo
follow nodegroup/web RolledBack
target wait deployment/shop --for=jsonpath='{.status.readyReplicas}'=4 --timeout="${PATIENCE}s" >/dev/null
echo
show drover history nodegroup/web

fewest=$(sort -n "$ready_counts" | sed -n 1p)
printf 'The bad image was stopped at its canary, with nobody acting. The shop never had fewer than %s pods up.\n' "$fewest"
[[ $(kubectl get nodegroup/web -o jsonpath='{.status.history[0].outcome}') == RolledBack ]] && ((fewest >= BUDGET))
