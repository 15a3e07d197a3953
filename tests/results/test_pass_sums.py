from typing import NamedTuple

import numpy as np
import pytest

from shapdist.engine.directory import Directory
from shapdist.results.pass_sums import PASS_SUMS, PassSums


class Sums(NamedTuple):
    gram: np.ndarray
    rows: int


SUMS = (Sums(np.asfortranarray(np.arange(6).reshape(2, 3) / 7), 5), None, np.float32(0.1), float("inf"))


def question(last=1.0):
    return np.array([0.5, last]), {"a", "b"}


def resumed(folder, sums, damage=lambda content: content, release="1"):
    directory = Directory(folder)
    first = PassSums(directory, "1")
    first.total(question(), lambda: sums)
    directory.write(PASS_SUMS, damage(first.content() or b""))
    return PassSums(directory, release)


def test_sums_come_back_as_they_were(tmp_path):
    found = resumed(tmp_path, SUMS).total(question(), pytest.fail)
    np.testing.assert_equal(found, SUMS)
    assert list(map(type, found)) == list(map(type, SUMS))
    assert found[0].gram.flags.f_contiguous


def test_any_other_question_release_or_damage_takes_a_pass(tmp_path):
    assert resumed(tmp_path, SUMS).total(question(np.nextafter(1, 2)), lambda: "pass") == "pass"
    assert resumed(tmp_path, SUMS, release="2").total(question(), lambda: "pass") == "pass"
    damaged = resumed(tmp_path, SUMS, lambda content: content.replace(b", 5]", b", 6]"))
    assert damaged.total(question(), lambda: "pass") == "pass"


@pytest.mark.parametrize("rows", [[np.ones(3)], np.array(["Mrs Quimby"]), "Mrs Quimby", object()])
def test_nothing_that_might_be_rows_is_kept(tmp_path, rows):
    resumed(tmp_path, (1.0, rows))
    assert not (tmp_path / PASS_SUMS).read_bytes()
