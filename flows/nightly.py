"""The flows that a Prefect deployment points at: see deploy/prefect.yaml."""

from shapdist.pipeline.flow import run_config, run_folder

__all__ = ["run_config", "run_folder"]
