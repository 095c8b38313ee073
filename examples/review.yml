# Belongs in .github/workflows/review.yml. Require the check `review`.
name: review

on:
  # This event runs the default branch's workflow, with secrets. Never check out the head here.
  pull_request_target:
    types: [opened, reopened, synchronize, ready_for_review, unlabeled, edited]
  issue_comment:
    types: [created]
  pull_request_review_comment:
    types: [created]
  merge_group:
  # These fill the cache, which matters only where no released binary fits.
  push:
    paths: [.github/workflows/review.yml]
  workflow_dispatch:

permissions:
  contents: read
  issues: read
  pull-requests: write
  checks: write

jobs:
  # The head may have passed against another base, or been skipped. That must not stand meanwhile.
  pending:
    if: github.event.pull_request.state == 'open' && !github.event.comment && github.event.action != 'synchronize'
    runs-on: ubuntu-latest
    steps:
      # Only its creator can finish a check, so this step and the action must use the same account.
      - run: gh api "repos/$GITHUB_REPOSITORY/check-runs" --silent -f name=review -f head_sha="$HEAD" -f status=in_progress
        env:
          GH_TOKEN: ${{ github.token }}
          HEAD: ${{ github.event.pull_request.head.sha }}

  # Decides whether the event calls for a run, and whether an outsider caused it.
  triage:
    # A command in a fork's thread, where the token cannot write, waits for the next run.
    if: >-
      !github.event.comment && (github.event_name != 'push' || github.ref_name == github.event.repository.default_branch)
      || github.event.comment && github.event.comment.user.type != 'Bot'
      && !startsWith(github.event.comment.body, '<!-- review:v')
      && (github.event.issue.pull_request || github.event.pull_request.head.repo.full_name == github.repository)
      && (contains(github.event.comment.body, '/review')
      || github.event.comment.in_reply_to_id && contains(github.event.comment.body, '@github-actions'))
    runs-on: ubuntu-latest
    outputs:
      # A stranger's command waits for the next run.
      wanted: >-
        ${{ !github.event.comment || steps.access.outputs.writes == 'true' || github.event.repository.private
        || github.event.comment.user.id == (github.event.issue.user.id || github.event.pull_request.user.id) }}
      outsider: >-
        ${{ github.event.comment && steps.access.outputs.writes != 'true'
        || github.event.pull_request && github.event.pull_request.head.repo.full_name != github.repository }}
    steps:
      # The event does not show a member whose membership is private, so the API is asked.
      - id: access
        if: github.event.comment
        run: |
          permission=$(gh api "repos/$GITHUB_REPOSITORY/collaborators/$LOGIN/permission" --jq .permission)
          case $permission in admin | maintain | write) echo writes=true >> "$GITHUB_OUTPUT" ;; esac
        env:
          GH_TOKEN: ${{ github.token }}
          LOGIN: ${{ github.event.comment.user.login }}

  # Give `review-outsiders` required reviewers, and an outsider's run waits here for one of them.
  # This is a job of its own, because a job that waits would hold up every other in its concurrency group.
  approve:
    needs: triage
    if: needs.triage.outputs.wanted == 'true' && needs.triage.outputs.outsider == 'true'
    runs-on: ubuntu-latest
    environment:
      name: review-outsiders
      deployment: false
    steps:
      - run: echo Approved

  run:
    needs: [pending, triage, approve]
    # The required check is the check run that the action posts on the head, so this job can be
    # skipped safely. Only in a merge queue, which takes a pass to join, does the job stand for it.
    name: ${{ github.event_name == 'merge_group' && 'review' || 'run' }}
    if: >-
      !cancelled() && needs.triage.outputs.wanted == 'true'
      && (needs.triage.outputs.outsider != 'true' || needs.approve.result == 'success')
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # One run at a time for each pull request is what makes each review post once.
    concurrency:
      group: review-${{ github.event.pull_request.number || github.event.issue.number || github.ref }}
      cancel-in-progress: false
      # Without this only one run can wait, so a comment's run would cancel that of a push.
      queue: max
    environment:
      name: review
      deployment: false
    steps:
      - if: github.event_name != 'merge_group'
        uses: OWNER/REPO@COMMIT # this project, pinned to a commit
        with:
          reviewer: anthropic
          model: ${{ vars.REVIEW_MODEL }}
          # Without this, a review that cannot read the team's rules can still pass.
          require-guidance: true
          check-run: review
          install-only: ${{ !github.event.pull_request && !github.event.issue }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
