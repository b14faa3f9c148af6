"""The service's side of a guard: it judges each request of a confined agent, and keeps the record."""
