"""Small data, and the command, which is what the package is compared with."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import covey_binary

ROOT = Path(__file__).parents[2]


def command(*args: object) -> Any:
    """Run the command, and return what it prints as JSON."""
    argv = [covey_binary.PATH, *map(str, args), "--json"]
    return json.loads(subprocess.run(argv, check=True, stdout=subprocess.PIPE).stdout)


def predicted(model: Path, data: Path, column: str = "probability") -> list[Any]:
    return [row[column] for row in command("predict", model, data)["predictions"]]


def clicks(rows: int = 600, seed: int = 0) -> Any:
    """Return rows of plain columns, all of which bear on `clicked`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "site": random.choice(["news", "games", "shop", None], rows),
            "age": random.integers(18, 70, rows),
            "amount": np.where(random.random(rows) < 0.1, np.nan, random.lognormal(3, 1, rows)),
            "member": random.random(rows) < 0.4,
        }
    )
    odds = 2.0 * (frame.site == "news") + (frame.age - 44) / 15 - frame.member + (frame.amount > 20)
    return frame.assign(clicked=(odds + random.logistic(size=rows) > 0.5).astype(int))


def rich(rows: int = 400) -> Any:
    """Return those with a column of every other kind."""
    random = np.random.default_rng(1)
    frame = clicks(rows)
    hint = frame.clicked.to_numpy() ^ (random.random(rows) < 0.2)
    hours = pd.to_timedelta(24 * random.integers(0, 99, rows) + 9 * hint, unit="h")
    time = pd.Series(pd.Timestamp("2025-01-01") + hours).mask(random.random(rows) < 0.1)
    return frame.assign(
        kind=pd.Categorical(np.where(hint, "b", random.choice(["a", "c", None], rows))),
        time=time,
        zoned=time.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        day=[None if pd.isna(t) else t.date() for t in time],
        wait=pd.to_timedelta(random.integers(0, 50, rows) + 30 * hint, unit="s"),
        small=(random.random(rows) + hint).astype(np.float32),
        count=pd.array(np.where(random.random(rows) < 0.1, None, hint * 3), dtype="Int64"),
        tags=[["x", "y"][: 1 + h] if i % 9 else None for i, h in enumerate(hint)],
        user={i: {"level": int(h) + i % 2} if i % 7 else None for i, h in enumerate(hint)},
        review=[f"it was a {'good' if h else 'poor'} buy no {i}" for i, h in enumerate(hint)],
    )
