from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

import shapdist
from shapdist.data.prepare.starter import starter_config
from tests.model.cohorts import Cohort, draw

FRAME = draw(0, 120).frame
FILES = Path(__file__).parents[2] / "cases/survival/files"


def run(frame=FRAME, **keys):
    return Cohort(frame, {"predictors": ["x", "flag"]}).run(**keys)


def changed(column, value, rows=4):
    frame = FRAME.astype({column: float})
    frame.loc[rows, column] = value
    return frame


@pytest.mark.parametrize(
    ("frame", "keys", "message"),
    [
        (changed("time", -1), {}, 'a time of 0 or more, but "time" is negative in data row 5'),
        (changed("start", 1e3), {"entry": "start"}, 'not before the response "time" in data row 5'),
        (FRAME.assign(start=FRAME.time), {"entry": "start"}, "not before the response"),
        (FRAME.assign(died=0), {}, "no event to explain"),
        (changed("died", 2), {}, "but is 2 in data row 5. Write a condition, such as died == 2"),
        (changed("died", np.nan, ~FRAME.died), {}, "fill it with 0"),
        (FRAME, {"event": "kind"}, 'holds labels .* such as kind == "a"'),
        (FRAME, {"event": None}, "event: is required"),
        (FRAME, {"predictors": ["x", "died"]}, "is made from, the event"),
        (FRAME.assign(site=range(120)), {"strata": "site"}, "while another row of its stratum is at risk"),
        (FRAME.assign(time=pd.date_range("2020", periods=120)), {}, "is a date"),
        (FRAME, {"measure": "kl"}, "tends to 0 as the data grow"),
        (FRAME, {"measure": "mcfadden"}, "tends to 0 as the data grow"),
        (FRAME, {"weights": "w"}, "as sampling_weights"),
        (FRAME, {"exposure": "w"}, "time at risk is its response"),
        (FRAME, {"scores": "correlation"}, "a censored time is not"),
        (FRAME, {"family": "poisson"}, "event: needs family: cox"),
    ],
)
def test_bad_input_gets_one_clear_error(frame, keys, message):
    with pytest.raises(shapdist.InputError, match=message):
        run(frame, **keys)


def test_an_empty_cause_is_censoring_and_not_a_missing_value():
    result = run(FRAME.assign(cause=np.where(FRAME.died, "lapse", None)), event='cause == "lapse"')
    assert (result.record.rows, result.total) == (120, run().total)
    assert "counts as censored" in result.warnings[0]


def test_times_that_differ_by_rounding_are_tied():
    steps = np.ceil(FRAME.time.rank() / 20)
    noisy = FRAME.assign(time=(steps / 10 + FRAME.w) - FRAME.w)
    assert noisy.time.nunique() > steps.nunique()
    assert run(noisy).total == pytest.approx(run(FRAME.assign(time=steps)).total, abs=1e-12)


def test_dates_serve_as_entry_and_exit():
    days = FRAME.assign(time=np.ceil(100 * FRAME.time), start=np.floor(100 * FRAME.start))
    dates = days.assign(
        **{name: pd.to_datetime(days[name], unit="D", origin="2020") for name in ("time", "start")}
    )
    assert run(dates, entry="start").total == pytest.approx(run(days, entry="start").total)


def test_matched_sets_are_resampled_whole():
    frame = FRAME.assign(pair=np.arange(120) // 3)
    found, expected = (run(frame, strata="pair", bootstrap=50, **more) for more in ({}, {"cluster": "pair"}))
    pd.testing.assert_frame_equal(found.importance, expected.importance)


def test_imputed_values_keep_their_effect_on_the_hazard():
    rng = np.random.default_rng(0)
    x, lost = rng.normal(size=1500), rng.exponential(1, 1500)
    death = rng.exponential(np.exp(-0.7 * x))
    frame = pd.DataFrame({"time": np.minimum(death, lost), "died": death < lost, "x": x})
    frame.loc[::2, "x"] = np.nan
    imputed, complete = (
        run(frame, predictors=["x"], missing=how, imputations=3, inference=True).coefficients.estimate["x"]
        for how in ("multiple_imputation", "drop")
    )
    # Imputations that knew nothing of the outcome would halve it.
    assert imputed == pytest.approx(complete, rel=0.15)


def test_init_finds_the_event_and_the_entry():
    keys = YAML().load(starter_config(FILES / "cgd.parquet", "tstop"))
    assert (keys["family"], keys["event"], keys["entry"]) == ("cox", "status", "tstart")
    assert not {"status", "tstart"} & set(keys["predictors"])


@pytest.mark.parametrize("event", [None, 'chapter == "Circulatory"'])
def test_init_leaves_out_other_records_of_the_event(event):
    keys = YAML().load(starter_config(FILES / "flchain.parquet", "futime", event=event))
    assert keys["predictors"] == ["age", "sex", "kappa", "lambda", "creatinine", "mgus"]
