# Reviews each pull request. Require the status `review`.
name: review

on:
  # This event runs the base branch's workflow, with secrets. Never check out the head here.
  pull_request_target:
    types: [opened, reopened, synchronize, edited, labeled, unlabeled]
  # This event runs the default branch's workflow.
  issue_comment:
    types: [created]

jobs:
  run:
    # The review's own comments start with a hidden line, and may mention `/review`.
    if: ${{ !github.event.comment || github.event.issue.pull_request && contains(github.event.comment.body, '/review') && !startsWith(github.event.comment.body, '<!-- review:v') }}
    # Only one runner may have this label, with a capacity of one, so that each review is posted once.
    # It must start each job in a new container, because a pull request's own workflow can ask for it too.
    runs-on: review
    timeout-minutes: 60
    steps:
      - name: Install
        # This builds for minutes; an image that has `review` saves them. No cache is used, as any branch can write to one.
        run: |
          cd "$(mktemp -d)"
          command -v review || cargo install --locked --git 'https://github.com/OWNER/REPO' --rev 'COMMIT' review-cli
      - name: Review
        # Exit code 1 means that the status was posted, and failed. This job would stay red after a dismissal.
        run: |
          if [ -z "$GITEA_TOKEN" ] && [ "$GITHUB_EVENT_NAME" = issue_comment ]; then
            echo "This run has no REVIEW_TOKEN, as Gitea gives no secrets to a comment on a fork's pull request."
            echo "To have the command carried out, re-run the pull request's own review job."
            exit
          fi
          if [ -z "$GITEA_TOKEN" ]; then
            echo "Add the secret REVIEW_TOKEN to this repository, and re-run this job."
            exit 2
          fi
          cd "$(mktemp -d)"
          review pr --forge gitea --post --check-run review --require-guidance || [ $? = 1 ]
        env:
          GITEA_TOKEN: ${{ secrets.REVIEW_TOKEN }}
          REVIEW_REVIEWER: anthropic
