"""Dates and times, against the instants that they were written from."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

import semiprior as sp
from semiprior.features.categories import Category

pytestmark = pytest.mark.filterwarnings("error")
DAYS = [datetime(2023, 11, 3, tzinfo=UTC) + timedelta(days=17 * at) for at in range(30)]
TIMES = [day + timedelta(minutes=97 * at) for at, day in enumerate(DAYS)]


def seconds(times):
    return [time.timestamp() for time in times]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y"),
        *("%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%d%b%Y", "%A, %dth of %B %Y"),
        "%Y年%m月%d日",
    ],
)
def test_dates(table, feature, form):
    frame = table([day.strftime(form) for day in DAYS] + ["NA" if "m%d" not in form else ""])
    np.testing.assert_array_equal(feature(frame).values(frame), [*seconds(DAYS), np.nan])


@pytest.mark.parametrize(
    ("form", "hours"),
    [
        *[("%Y-%m-%d %H:%M", 0), ("%Y-%m-%dT%H:%M:%S.%fZ", 0), ("%m/%d/%Y %I:%M %p", 0)],
        *[("%Y-%m-%dT%H:%M:%S%z", 5.5), ("%a, %d %b %Y %H:%M:%S %z", -4), ("%d%b%Y %H:%M UTC", 0)],
        ("%a %b %d %H:%M:%S %Y", 0),
    ],
)
def test_dates_with_times(table, feature, form, hours):
    zone = timezone(timedelta(hours=hours))
    frame = table([time.astimezone(zone).strftime(form) for time in TIMES])
    assert feature(frame).values(frame).tolist() == seconds(TIMES)


def test_times_of_day_and_durations(table, feature):
    frame = table(["08:30", "11:59:30 pm", "12:00 AM", "125:00:00"])
    assert feature(frame).values(frame).tolist() == [30_600, 86_370, 0, 450_000]


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_typed_columns_are_read_like_text(table, feature, unit):
    found = feature(table([time.isoformat() for time in TIMES]))
    typed = pd.DataFrame({"x": pd.to_datetime(TIMES).as_unit(unit).tz_convert("Asia/Tokyo")})
    assert found.values(typed).tolist() == seconds(TIMES) and feature(typed) == found
    with pytest.warns(UserWarning, match="no time zone"):
        found.values(table(["2024-01-01 10:00"]))


def test_points_put_the_day_first_and_slashes_leave_a_doubt(table, feature):
    frame = table(["10.01.2024", "03.02.2024"])
    assert feature(frame).values(frame)[0] == datetime(2024, 1, 10, tzinfo=UTC).timestamp()
    frame = table(["10/01/2024", "03/02/2024"] * 2)
    with pytest.raises(sp.DataError, match=r"`10/01/2024` in `x`.*--read-as x=day-first"):
        feature(frame)
    october = datetime(2024, 10, 1, tzinfo=UTC).timestamp()
    assert feature(frame, "month-first").values(frame)[0] == october


def test_a_short_year_that_may_come_first_is_told_by_spacing_or_refused(table, feature):
    frame = table([day.strftime("%y/%m/%d") for day in DAYS] * 2)
    assert feature(frame).values(frame).tolist() == seconds(DAYS) * 2
    frame = table(["24/01/05", "24/02/07"])
    with pytest.raises(sp.DataError, match="year-first"):
        feature(frame)


def test_the_order_of_training_holds(table, feature):
    found = feature(table(["01/31/2024", "02/03/2024"]))
    assert found.values(table(["02/03/2024"]))[0] == datetime(2024, 2, 3, tzinfo=UTC).timestamp()
    with pytest.raises(sp.DataError, match="not month-first"):
        found.values(table(["02/03/2024", "31/01/2024"]))
    with pytest.raises(sp.DataError, match="nothing says which"):
        feature(table(["2024-01-31"])).values(table(["02/03/2024"]))
    assert found.values(table(["45322"]))[0] == datetime(2024, 1, 31, tzinfo=UTC).timestamp()
    with pytest.raises(sp.DataError, match="`x` holds dates, and `453`"):
        found.values(table(["453"]))


@pytest.mark.parametrize("cells", [["10-20", "20-30"], ["1.2.3", "1.2.4"], ["May", "June"]])
def test_what_is_no_date(table, feature, cells):
    assert isinstance(feature(table(cells * 2)), Category)


def test_a_stand_in_for_never_does_not_squash_the_dates(table, feature):
    found = feature(table([day.strftime("%Y-%m-%d") for day in DAYS] + ["9999-12-31"] * 9))
    assert found.last == DAYS[-1].timestamp()


def test_weekends_and_nights_are_learnt_and_hold_in_a_later_year():
    def rows(year):
        offsets = np.random.default_rng(year).integers(0, 360 * 86_400, 400)
        times = pd.Timestamp(year, 1, 1) + pd.to_timedelta(offsets, "s")
        is_shut = (times.day_name().str[0] == "S") | (times.hour < 8)
        return pd.DataFrame({"when": times.strftime("%d/%m/%Y %H:%M")}), is_shut

    model = sp.SemiSupervisedClassifier(method="supervised", steps=300, random_state=0)
    assert model.fit(*rows(2023)).score(*rows(2025)) > 0.93
    assert model.columns_ == {"when": "dates and times, day-first"}
