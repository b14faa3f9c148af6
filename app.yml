# The GitHub App's manifest. `coordinator setup` adds the URLs and registers it.
name: Coordinator
description: Hands an owner's labelled issue to a running coding agent, and reports on it in signed comments.
public: false

default_permissions:
  # Hold labels, comments and new issues. GitHub has no narrower permission, so the client refuses every other write.
  issues: write
  # The same labels and comments on pull requests; reading their reviews.
  pull_requests: write
  # Whether a commit given as evidence exists.
  contents: read
  # Whether a pull request's checks passed.
  checks: read
  statuses: read
  # Which workflow a check belongs to, so that its new run replaces its old one.
  actions: read
  # Approvers by role.
  metadata: read
  # Approvers by team.
  members: read

default_events:
  - issues
  - issue_comment
  - label
  - pull_request
  - pull_request_review
  - check_run
  - check_suite
  - status
  - repository
  # A push to a base branch can make a pull request conflict.
  - push
