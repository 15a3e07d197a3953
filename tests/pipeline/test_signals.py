import signal

import pytest

from shapdist.pipeline.signals import signals_held


@pytest.fixture
def handled():
    handled = []
    before = signal.signal(signal.SIGINT, lambda number, frame: handled.append(number))
    yield handled
    signal.signal(signal.SIGINT, before)


def test_a_signal_waits_for_its_moment_and_is_never_lost(handled):
    with signals_held() as heed:
        signal.raise_signal(signal.SIGINT)
        assert not handled
        heed()
        assert handled == [signal.SIGINT]
        signal.raise_signal(signal.SIGINT)
    signal.raise_signal(signal.SIGINT)
    assert len(handled) == 3


def test_a_second_signal_does_not_wait(handled):
    with signals_held():
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        assert handled
