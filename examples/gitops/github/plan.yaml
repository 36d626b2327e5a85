# Copy to .github/workflows/ in the repository that holds your manifests, and set three repository variables:
#   DROVER_IMAGE      the image that your operator runs, in a registry that the runner can pull from
#   DROVER_PLAN_ROLE  an IAM role with deploy/iam/read-only-policy.json that trusts GitHub's OIDC provider
#   AWS_REGION        the region of TargetClusters that name none
name: drover plan

on:
  pull_request:
    paths: [capacity/**]

permissions:
  contents: read
  id-token: write
  pull-requests: write

concurrency:
  group: drover-plan-${{ github.event.number }}
  cancel-in-progress: true

jobs:
  plan:
    # A pull request from a fork gets no AWS role.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    env:
      DROVER_IMAGE: ${{ vars.DROVER_IMAGE }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.DROVER_PLAN_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Plan
        run: |
          docker run --rm --volume "$PWD/capacity:/capacity:ro" \
            --env AWS_REGION --env AWS_ACCESS_KEY_ID --env AWS_SECRET_ACCESS_KEY --env AWS_SESSION_TOKEN \
            "$DROVER_IMAGE" plan -f /capacity --prune -o markdown >plan.md
          cat plan.md >>"$GITHUB_STEP_SUMMARY"
      - name: Post the plan
        # Also after a failure, so that an older plan does not stand for this commit.
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.number }}
          OUTCOME: ${{ job.status }}
        run: |
          run="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          if [ "$OUTCOME" != success ]; then
            echo "drover plan failed: $run" >plan.md
          elif [ "$(wc -c <plan.md)" -gt 65000 ]; then
            echo "The plan is too long for a comment: $run" >plan.md
          fi
          gh pr comment "$PULL_REQUEST" --body-file plan.md --edit-last --create-if-none
