"""The reader warns of just those features that JAX would change."""

import json
import subprocess
import sys

# JAX's threads would not survive the forks of other tests, so it gets a process of its own.
SCRIPT = """
import json, logging, sys
import jax, numpy as np
import tfreader
from tfreader.notes import mention

logging.basicConfig(stream=sys.stdout, format="%(message)s")
for options in json.loads(sys.argv[1]):
    mention.cache_clear()
    jax.config.update("jax_enable_x64", options.pop("x64", False))
    batch = next(iter(tfreader.Reader("../v1/packed", **options).numpy()))
    pairs = zip(jax.tree.leaves(batch), jax.tree.leaves(jax.device_put(batch)))
    print("changed" * any(not np.array_equal(*pair) for pair in pairs), end="\\f")
"""
CASES = {
    "a timestamp": ({"features": ["at", "day"]}, "'at'"),
    "a label": ({"features": ["day"], "label": "at", "fill": 0}, "'at'"),
    "long ids": ({"features": ["city"], "encode": {"city": "hash:50000000000"}}, "'city'"),
    "short ids": ({"features": ["n", "tags"], "encode": {"*": "hash:1000"}}, None),
    "dates": ({"features": ["day"]}, None),
    "floats": ({"features": ["at"], "normalize": ["at"]}, None),
    "64 bits": ({"features": ["at"], "x64": True}, None),
}


def test_a_warning_comes_where_values_change():
    options = json.dumps([options for options, _ in CASES.values()])
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, options], text=True)
    for (name, (_, wide)), lines in zip(CASES.items(), printed.split("\f")[:-1], strict=True):
        assert ("changed" in lines) == ("JAX narrows" in lines) == bool(wide), name
        assert not wide or f"the values of {wide}." in lines, name
