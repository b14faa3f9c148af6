"""The HTTP door: webhook, API and pages."""
