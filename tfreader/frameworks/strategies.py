"""Where a tf.distribute strategy runs its input."""

from collections.abc import Sequence

import tensorflow as tf


def input_devices(strategy: tf.distribute.Strategy) -> tuple[Sequence[str], bool]:
    """The devices that this process feeds, and whether their input runs on another host."""
    try:
        devices = strategy.extended.worker_devices
    except RuntimeError:  # the default strategy cannot list its one device
        return (), False
    if isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):  # a process a worker
        return devices, False
    jobs = {tf.DeviceSpec.from_string(device).job for device in devices}
    return devices, not jobs <= {None, "localhost"}
