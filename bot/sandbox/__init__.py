"""A local GitHub and a scripted agent, for the demo and the tests."""
