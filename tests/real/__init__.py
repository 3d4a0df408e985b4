"""The parts of `tests/clients`.

Scenarios: `teams`, `states`, `delivery`, `sizes`. They wait for conditions, and return their figures without judging them.
What each client needs and shows: `claude`, `codex`. Beneath them: `client`, `model`, `npm`, `processes`.
"""
