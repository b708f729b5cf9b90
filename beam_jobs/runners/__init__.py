"""Launch a pipeline, and follow it to its end."""

import beam_jobs.pipeline  # noqa: F401 (it imports Beam quietly, so it goes first)
