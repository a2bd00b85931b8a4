"""The file that `race --json` keeps, and what follows from its figures."""

import json

PEERS = ("jax", "jax-tuned", "torch", "inductor", "ort")


def load(path):
    """{"trials": {spec: {"sizes": ..., "times": {who: {"warm_ms", "first_ms", "error", "rounds"}}}}}"""
    return json.loads(path.read_text()) if path.exists() else {"trials": {}}


def save(path, results):
    path.write_text(json.dumps(results, indent=1) + "\n")


def peer_times(trial):
    """Each peer's warm time, the fastest first."""
    times = {who: figures["warm_ms"] for who, figures in trial["times"].items() if who in PEERS}
    return dict(sorted(times.items(), key=lambda item: item[1]))


def leads(trial):
    """Each peer's time over weft's, the fastest peer first."""
    return {who: ms / trial["times"]["weft"]["warm_ms"] for who, ms in peer_times(trial).items()}
