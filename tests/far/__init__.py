"""The tests that tests/hosts runs. Each gets this machine, and another that its configuration names."""
