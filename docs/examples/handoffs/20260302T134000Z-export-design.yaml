schema_version: 1.0.0
artifact_id: export-design
artifact_type: design
produced_by: designer
produced_at: "2026-03-02T13:40:00Z"
upstream_chain: [export-requirements]
content: docs/export/design.md
status: ready
open_decisions: []
constraints_carried_forward:
  - An export never holds another customer's rows.
  - No new runtime dependency.
  - constraint: Rows are streamed, never all held in memory.
    reason: The largest account has two million invoices.
test_coverage:
  planned: [isolation between customers, quoting, memory use]
review_state:
  spec_pass: true
  quality_pass: true
  by: reviewer
next_role: implementer
next_step: Build the export as designed, with the planned tests.
