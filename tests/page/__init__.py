"""The tests that `tests/browser` runs. Each function whose name begins with `test_` runs at a desk and on a phone."""
