import pytest

from shapdist.data.lake import opening, samples


@pytest.fixture(autouse=True)
def tiny_partitions(monkeypatch):
    """With so small an outline, little is learned from the random sample, and much from the witnesses."""
    monkeypatch.setattr(opening, "PARTITION_ROWS", 100)
    monkeypatch.setattr(samples, "OUTLINE_ROWS", 12)
