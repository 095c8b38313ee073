# Reviews each merge request. Include it from .gitlab-ci.yml.
code-review:
  image: rust:1
  stage: test
  needs: []
  # Only the runner tags are inherited. A default `before_script` would run the change's code beside the token.
  inherit:
    default: [tags]
  rules:
    # This includes merge trains, which drop a request whose pipeline has no job. There the verdict is reused.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # One run at a time for each merge request is what makes each review post once.
  resource_group: review-$CI_MERGE_REQUEST_IID
  timeout: 1 hour
  variables:
    # The change is fetched as data. Never check it out here.
    GIT_STRATEGY: none
    REVIEW_REVIEWER: anthropic
  script:
    # This builds for minutes; an image that has `review` saves them. No cache is used, as any branch can write to one.
    - cd "$(mktemp -d)"
    - command -v review || cargo install --locked --git 'https://github.com/OWNER/REPO' --rev 'COMMIT' review-cli
    - review pr --post --require-guidance --resolve-threads
