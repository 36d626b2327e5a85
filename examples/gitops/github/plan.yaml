# Copy to .github/workflows/ in the repository that holds your manifests, and set three repository variables:
#   DROVER_IMAGE      the image that your operator runs, in a registry that the runner can pull from
#   DROVER_PLAN_ROLE  an IAM role that trusts GitHub's OIDC provider. `drover iam-policy --read-only --role caller`
#                     prints its policy, which lets it assume the readRole of each cluster in another account
#   AWS_REGION        any region of that role's partition
# The check fails if a change would not finish. For that rehearsal, apply deploy/target/reader.yaml in each EKS cluster,
# and put the role that reads it in the Kubernetes group drover-readers. The runner must reach the cluster's API.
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
      # The folders that Flux or Argo CD applies. A pattern such as capacity/accounts/* also finds one that is removed.
      FOLDERS: capacity
    steps:
      - uses: actions/checkout@v5
        with:
          path: head
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - name: Build the manifests
        run: |
          for commit in base head; do
            mkdir -p "built/$commit"
            (
              cd "$commit"
              for folder in $FOLDERS; do
                [ -d "$folder" ] || continue
                built="../built/$commit/$folder"
                mkdir -p "$built"
                if [ -f "$folder/kustomization.yaml" ] || [ -f "$folder/kustomization.yml" ]; then
                  kubectl kustomize "$folder" >"$built/all.yaml"
                else
                  cp -RL "$folder/." "$built"
                fi
              done
            )
          done
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.DROVER_PLAN_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Plan
        run: |
          docker run --rm --volume "$PWD/built:/work/built:ro" --workdir /work \
            --env AWS_REGION --env AWS_ACCESS_KEY_ID --env AWS_SECRET_ACCESS_KEY --env AWS_SESSION_TOKEN \
            "$DROVER_IMAGE" plan -f built/head --base built/base --fail-on blocks -o markdown >plan.md
      - name: Post the plan
        # Also after a failure, so that an older plan does not stand for this commit.
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.number }}
          OUTCOME: ${{ job.status }}
        run: |
          run="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          touch plan.md
          cat plan.md >>"$GITHUB_STEP_SUMMARY"
          if [ "$(wc -c <plan.md)" -gt 65000 ]; then
            echo "The plan is too long for a comment: $run" >plan.md
          fi
          if [ "$OUTCOME" != success ]; then
            printf '\n**drover plan failed:** %s\n' "$run" >>plan.md
          fi
          gh pr comment "$PULL_REQUEST" --repo "$GITHUB_REPOSITORY" --body-file plan.md --edit-last --create-if-none
