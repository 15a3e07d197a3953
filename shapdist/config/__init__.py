"""The schema of a config, and reading one."""
