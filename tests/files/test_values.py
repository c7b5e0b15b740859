"""Numbers, dates and records, as people write and send them."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geovane._core.inputs.dates import are_dates, day_comes_first, instants, read_dates
from geovane._core.inputs.numbers import decimal_mark, mostly_amounts, parse_amounts
from geovane._core.inputs.table import Table


def column(*cells):
    return Table({"at": list(cells)})


def days(text):
    return (pd.Timestamp(text) - pd.Timestamp(0)) / pd.Timedelta(days=1)


SPELLINGS = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d-%m-%y",
    "%d-%b-%Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y", "%d%b%Y", "%Y年%m月%d日", "%A %d/%m/%Y", "%d.%m.%y",
]  # fmt: skip


@given(
    st.datetimes(datetime.datetime(1950, 1, 1), datetime.datetime(2049, 12, 31)),
    st.sampled_from(SPELLINGS),
    st.sampled_from([" %H:%M:%S", "T%H:%M:%S", " %I:%M:%S %p", ":%H:%M:%S", " %H:%M:%S GMT"]),
)
def test_every_spelling_gives_back_the_date_that_was_written(date, day, clock):
    dates = [date.replace(microsecond=0), datetime.datetime(2020, 1, 31)]
    texts = [one.strftime(day + clock) for one in dates]
    assert are_dates(texts)
    table = column(*texts)
    read = instants(table, "at", day_comes_first(table, "at"))
    np.testing.assert_allclose(read, [days(one) for one in dates], rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("text", "clock", "utc"),
    [
        ("2019-05-01/2019-05-07", "2019-05-01", None),
        ("2019-05-01/07", "2019-05-01", None),
        ("2019-05-01T10:00/2019-05-01T12:00", "2019-05-01 10:00", None),
        ("2019/2020", "2019-01-01", None),
        ("2019-05", "2019-05-01", None),
        ("May 2019", "2019-05-01", None),
        ("3 de marzo de 2019", "2019-03-03", None),
        ("3. Dezember 2019", "2019-12-03", None),
        ("2nd May 2019 at 3:04 pm", "2019-05-02 15:04", None),
        ("2019-05-02 24:00", "2019-05-03", None),
        ("2019-05-02T08:00+02:00", "2019-05-02 08:00", "2019-05-02 06:00"),
        ("2019/05/02 08:00:00-03", "2019-05-02 08:00", "2019-05-02 11:00"),
        ("Thu May 02 2019 08:00:00 GMT+0200 (CEST)", "2019-05-02 08:00", "2019-05-02 06:00"),
        ("Thu May 02 08:00:00 +0530 2019", "2019-05-02 08:00", "2019-05-02 02:30"),
    ],
)
def test_ranges_languages_and_zones(text, clock, utc):
    assert read_dates(column(text), "at", None).clock[0] / 86_400 == pytest.approx(days(clock), abs=1e-8)
    assert instants(column(text), "at", None)[0] == pytest.approx(days(utc or clock), abs=1e-8)


@pytest.mark.parametrize(
    "text", ["12.5", "3-4", "2019", "1.2.3", "May", "12:30", "02134-1234", "5 May Street", "NA"]
)
def test_what_only_a_lax_parser_takes_for_a_date(text):
    assert not are_dates([text])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_typed_dates_keep_their_clock_and_their_instant(library):
    naive = pd.to_datetime(["2020-07-01 08:00", None])
    table = Table(library(pd.DataFrame({"zoned": naive.tz_localize("Europe/Berlin"), "naive": naive})))
    np.testing.assert_array_equal(read_dates(table, "zoned", None).parts(["hour"]), [[8, np.nan]])
    np.testing.assert_allclose(instants(table, "zoned", None), [days("2020-07-01 06:00"), np.nan], rtol=1e-12)
    np.testing.assert_allclose(instants(table, "naive", None), [days("2020-07-01 08:00"), np.nan], rtol=1e-12)


def test_an_order_is_never_guessed():
    assert day_comes_first(column("2023-03-05"), "at") is None
    assert instants(column("13/03/2023", "03/03/2023"), "at", None).tolist() == [19429, 19419]
    with pytest.raises(ValueError, match=r"Row 1 .*'05/03/2023'.* day or the month"):
        instants(column("2023-03-05", "05/03/2023"), "at", None)
    with pytest.raises(ValueError, match=r"Row 0 .*other dates have the month first"):
        instants(column("13/03/2023"), "at", False)


def test_gaps_and_words_among_dates():
    table = column("2023-01-08", "NA", "", None, "soon", "31/02/2023")
    assert read_dates(table, "at", True).odd.tolist() == [False] * 4 + [True] * 2
    with pytest.raises(ValueError, match=r"Row 4 has 'soon'"):
        instants(table, "at", True)


@given(
    st.integers(-(10**12), 10**12),
    st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
    st.sampled_from(["{}", "{} €", "USD {}", " {} "]),
)
def test_amounts_in_any_locale(cents, marks, form):
    text = form.format(f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks)))
    assert parse_amounts([text], marks[1]).values[0] == cents / 100
    assert decimal_mark([f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))]) == marks[1]


def test_which_columns_of_text_are_amounts():
    counts = [str(count) for count in range(30)]
    values, odd = mostly_amounts([*counts, "X", "#DIV/0!", "-", None, "(1,200.50)", "6.5%"])
    np.testing.assert_array_equal(values[30:], [np.nan] * 4 + [-1200.5, 0.065])
    assert np.flatnonzero(odd).tolist() == [30]
    for texts in ([*counts, "02134"], [*counts, *"abcdefg"], ["NA", "NA"], list("abcdefghijklm")):
        assert mostly_amounts(texts) is None


def test_dicts_and_records_are_tables():
    expected = pd.DataFrame({"lat": [1.5, np.nan], "rooms": [3, 4], "at.kind": ["flat", None]})
    records = [{"lat": 1.5, "rooms": 3, "at": {"kind": "flat"}}, {"rooms": 4}]
    for X in (
        records,
        expected.to_dict("list"),
        dict(expected),
        {k: v.to_numpy() for k, v in expected.items()},
    ):
        pd.testing.assert_frame_equal(Table(X).native, expected)
    assert (len(Table(records[0])), Table(records[0]).names) == (1, ("lat", "rooms", "at.kind"))
    with pytest.raises(ValueError, match="from 1 to 2 values"):
        Table({"lat": [1], "lon": [1, 2]})
