"""Runs tests that are plain functions, a few at a time."""
from __future__ import annotations

import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

AT_ONCE = 3


class Skipped(Exception):
    pass


def tests_in(*modules: ModuleType) -> dict[str, Callable[..., None]]:
    return {name.removeprefix("test_"): test for module in modules for name, test in vars(module).items() if name.startswith("test_")}


def passes(name: str, case: Callable[[], None]) -> bool:
    try:
        case()
    except Skipped as why:
        print(f"SKIPPED {name}: {why}", flush=True)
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
