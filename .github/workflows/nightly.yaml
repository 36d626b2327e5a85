# Every test, with a new seed each time. A release waits for it too.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      seed:
        description: The DROVER_SEED of a run to repeat. Empty picks a new one.
        type: string
  workflow_call:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test-all:
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The upgrade test builds the released commits.
          fetch-depth: 0
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: Swatinem/rust-cache@v2
      - name: Allow the user namespaces that the test of the pod runs in
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update
          sudo apt-get install -y uidmap
          # The test would only be skipped without them.
          unshare --user --map-root-user --mount --net true
      - name: Choose the seed
        env:
          SEED: ${{ inputs.seed }}
        run: |
          seed=${SEED:-$(python3 -c 'import secrets; print(secrets.randbits(64))')}
          echo "DROVER_SEED=$seed" | tee -a "$GITHUB_ENV"
          echo "To repeat this run: \`make test-all DROVER_SEED=$seed\`" >>"$GITHUB_STEP_SUMMARY"
      - run: .ci/run test-all
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: |
            /tmp/drover-logs-*
            fuzz/artifacts
