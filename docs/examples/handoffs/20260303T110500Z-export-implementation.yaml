schema_version: 1.0.0
artifact_id: export-implementation
artifact_type: implementation
produced_by: implementer
produced_at: "2026-03-03T11:05:00Z"
upstream_chain: [export-requirements, export-design]
content: https://github.com/acme/billing/pull/58
status: provisional
open_decisions: []
constraints_carried_forward:
  - An export never holds another customer's rows.
  - No new runtime dependency.
  - Rows are streamed, never all held in memory.
test_coverage: Isolation and quoting are tested; memory use is not yet.
review_state:
  spec_pass: true
  quality_pass:
  by: implementer
next_role: reviewer
next_step: Review the pull request against the three constraints.
