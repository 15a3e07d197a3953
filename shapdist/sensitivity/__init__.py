"""Splitting the variance of a model's output among its uncertain inputs."""
