"""The lines in which every benchmark reports."""


def report(name: str, ours: float, peer: float, target: float) -> bool:
    """Print both times, in seconds, and how many times faster we are. True when that meets `target`."""
    ratio = peer / ours
    met = ratio >= target
    verdict = "met" if met else "short"
    print(
        f"{name}: ours {ours:.3f} s, peer {peer:.3f} s, {ratio:.2f}x, target {target:.3g}x, {verdict}",
        flush=True,
    )
    return met


def within(name: str, figure: float, limit: float) -> bool:
    """Print a figure beside the most that it may be. True when it is within that."""
    print(f"{name}: {figure:.2f}, limit {limit:g}, {'met' if figure <= limit else 'short'}", flush=True)
    return figure <= limit


def at_least(name: str, figure: float, least: float) -> bool:
    """Print a figure beside the least that it may be. True when it reaches that."""
    print(f"{name}: {figure:.2f}, target {least:g}, {'met' if figure >= least else 'short'}", flush=True)
    return figure >= least
