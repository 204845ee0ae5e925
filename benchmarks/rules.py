"""What each rule of `auto` is worth: the `all` row of benchmarks.scoring, with one rule off at a time.

    python -m benchmarks.rules FOLDER [--seeds 1] [--bare] [--rules news peers]

A rule is switched off through its constants. Kernels freeze those, so each rule is compiled in a new process.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from math import inf
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

RULES: dict[str, dict[str, float]] = {
    "none": {},
    "peers": {"BEYOND_LUCK": inf},
    "peers beyond luck": {"BEYOND_LUCK": -inf},
    "rare swings choose no peers": {"RARE": inf},
    "profiles": {"PROFILE_MEMBERS": inf},
    "drivers and events": {"OWN_PRIOR": 1e-9},
    "doubt of a lift": {"LIFT_DOUBT": 0},
    "presumed lift": {"FOLLOWS_PEERS": 0, "FOLLOWS_GROUP": 0},
    "useless drivers": {"USELESS": inf},
    "runs of low sales": {"RUN": 1},
    "reach of peers": {"FOLLOWS": 0},
    "quiet periods": {"QUIET": 0.6},
    "scatter of peers": {"SCATTER": 0},
    "own unrest": {"OWN_UNREST": 0},
    "surges of the table": {"SURGE": 0},
    "surges without peers": {"UNUSUAL_SURGE": inf},
    "aftermath": {"AFTERMATH": 0},
    "local rises": {"LOCAL_RISE": 0},
    "records": {"RECORD": 0},
    "high neighbours": {"BESIDE": 0, "BESIDE_ALONE": 0},
    "shorter memories": {"SHORTER_MEMORY_COST": inf},
    "shared zeros": {"REGIONAL": inf},
    "lumpy orders": {"LUMPY": inf},
    "incidents": {"SURE": inf, "SURE_TWICE": inf},
    "members alike": {"ALIKE": inf, "ALIKE_OF_ALL": inf},
    "surging groups": {"SURGES_A_PERIOD": inf},
    "promoted groups": {"FEW_PROMOTIONS": inf},
    "most members show it": {"SHOWN": -inf},
    "largest miss of a member": {"LARGEST_MISS": 1e9},
    "recurring incidents": {"ECHO": inf},
    "recurrence": {"WITNESSES": 0},
    "room of recurring peaks": {"PEAK_ROOM": 1},
    "chance matches": {"CROWDED": inf},
    "undeclared promotions": {"PERSISTENT": inf},
    "news": {"NEWS": 1},
    "gaps": {"LONGEST_GAP": 0},
    "moved volume": {"MATCH": inf},
    "local noise": {"NOISE_PER_MOVE": inf, "MOST_MOVEMENT": 1},
    "noisier peaks": {"GROWTH": 0},
    "skew": {"SKEW": 0},
    "habit of stops": {"STOP_HABIT": 0},
    "eased falls": {"EASED": 0},
    "bulk orders": {"LEAP": inf},
}


def score_without(rule: str, folder: Path, bare: bool, seeds: list[int]) -> dict[str, float]:
    # Before any kernel is defined, so that the usual cache is neither used nor spoiled.
    with TemporaryDirectory() as cache, patch("platformdirs.user_cache_path", return_value=Path(cache)):
        return _score_without(rule, folder, bare, seeds)


def _score_without(rule: str, folder: Path, bare: bool, seeds: list[int]) -> dict[str, float]:
    from benchmarks import scoring

    model = [module for name, module in sys.modules.items() if name.startswith("forecastai.engine.")]
    for constant, value in RULES[rule].items():
        holders = [module for module in model if hasattr(module, constant)]
        if not holders:
            raise SystemExit(f"The model has no constant {constant}.")
        for module in holders:
            setattr(module, constant, float(value))
    return dict(scoring.score(scoring.read_tables(folder), bare, seeds).loc["all"])


def main() -> None:
    from benchmarks.scoring import arguments

    parser = arguments(__doc__)
    parser.add_argument("--rules", nargs="+", choices=RULES, default=list(RULES), metavar="RULE")
    given = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for rule in given.rules:
            figures = pool.submit(score_without, rule, given.folder, given.bare, given.seeds).result()
            print(f"{rule:30}", *(f"{name} {figure:.4f}" for name, figure in figures.items()), flush=True)


if __name__ == "__main__":
    main()
