"""The config of a sensitivity analysis."""

from shapdist.config.running import Runnable


class SensitivityConfig(Runnable):
    """Shapley effects of a model's inputs."""
