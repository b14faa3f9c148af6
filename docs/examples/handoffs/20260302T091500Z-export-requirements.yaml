schema_version: 1.0.0
artifact_id: export-requirements
artifact_type: requirements
produced_by: analyst
produced_at: "2026-03-02T09:15:00Z"
upstream_chain: []
content: docs/export/requirements.md
status: ready
open_decisions: []
constraints_carried_forward:
  - An export never holds another customer's rows.
  - No new runtime dependency.
test_coverage: Each of the six requirements has an acceptance example.
review_state:
  spec_pass: true
  quality_pass: true
  by: owner
next_role: designer
next_step: Design the CSV export of invoices.
