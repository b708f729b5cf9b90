"""Run a pipeline that was staged for Dataflow, with none of its launcher's objects.

As a program it needs only what a worker has: `python dataflow_worker.py PIPELINE_FILE`.
"""

import sys
from pathlib import Path

from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.environments import EmbeddedPythonEnvironment


def execute(staged):
    """Returns the counters, as (step, namespace, name, value)."""
    pipeline = beam_runner_api_pb2.Pipeline.FromString(staged)
    for environment in pipeline.components.environments.values():
        environment.CopyFrom(EmbeddedPythonEnvironment.default().to_runner_api(None))
    result = FnApiRunner().run_via_runner_api(pipeline, PipelineOptions([]))
    counters = result.metrics().query()["counters"]
    return [(c.key.step, c.key.metric.namespace, c.key.metric.name, c.committed) for c in counters]


if __name__ == "__main__":
    execute(Path(sys.argv[1]).read_bytes())
