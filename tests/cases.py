"""Runs tests that are plain functions, a few at a time."""
from __future__ import annotations

import os
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

AT_ONCE = 3
MAY_SKIP = os.environ.get("SUPERVISE_MAY_SKIP")


class Skipped(Exception):
    pass


def tests_in(*modules: ModuleType) -> dict[str, Callable[..., None]]:
    return {name.removeprefix("test_"): test for module in modules for name, test in vars(module).items() if name.startswith("test_")}


def skip(name: str, why: str) -> bool:
    """Whether the run may pass without it. Where SUPERVISE_MAY_SKIP is set, as in CI, that must name it."""
    is_excused = MAY_SKIP is None or name in MAY_SKIP.split()
    print(f"{'SKIPPED' if is_excused else 'FAIL, as it would be skipped:'} {name}: {why}", flush=True)
    return is_excused


def passes(name: str, case: Callable[[], None]) -> bool:
    try:
        case()
    except Skipped as why:
        return skip(name, str(why))
    except Exception:  # noqa: BLE001 - any error fails its own test alone
        print(f"{traceback.format_exc()}FAIL {name}", flush=True)
        return False
    else:
        print(f"ok   {name}", flush=True)
    return True


def run_all(cases: dict[str, Callable[[], None]], words: list[str]) -> bool:
    """With words, only the cases whose names hold one are run."""
    picked = [name for name in cases if any(word in name for word in words or [""])]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        results = list(pool.map(lambda name: passes(name, cases[name]), picked))
    print(f"{results.count(False)} of {len(results)} failed")
    return bool(results) and all(results)
