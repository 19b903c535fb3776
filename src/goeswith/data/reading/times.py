"""Reading dates and times in their usual spellings. The result is in microseconds, and in UTC if a zone is given."""

import numpy as np
import polars as pl

from goeswith.core.errors import InputError
from goeswith.data.reading.numbers import GAP
from goeswith.data.tables.cells import Cells
from goeswith.data.tables.columns import Column, blanked

_MOMENT = pl.Datetime("us")
_MEND = "Give its spelling, as in time_format='%d/%m/%Y %H:%M', or leave it out with time=False."
_DAY = 86_400 * 10**6
_MONTH_NAMES = "jan ene,feb fév,mar mär mrz,apr avr abr,may mai,jun,jul,aug aoû ago,sep,oct okt,nov,dec dez déc dic"
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES.split(","), 1) for name in names.split()}
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_OTHER_DIGITS = r"[\d--[0-9]]"
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_CLOCK = r"(?<hour>\d{1,2})[:.h](?<minute>\d\d)(?:[:.](?<second>\d\d(?:[.,]\d+)?))?\s*(?:(?<half>[ap])\.?m\.?)?"
_PARTS = (
    r"^(?<first>\d{1,4}|\p{L}{3,})[-/.\s]+(?<middle>\d{1,2}|\p{L}{3,})[-/.,\s]+(?<last>\d{1,4})\.?"
    rf"(?:(?:t|,?\s+(?:at\s+)?){_CLOCK}\s*(?<zone>[a-z]{{1,4}})?\s*(?:(?<sign>[+-])(?<hours>\d\d?):?(?<minutes>\d\d)?)?)?$"
)


def read_times(cells: Cells, heading: str, time_format: str | None, orders: set[str]) -> Column:
    """The ``time`` column as moments.

    ``orders`` holds what other files have shown of the order of day and month, and gains what this one shows.
    """
    column = cells.columns["time"]
    values, remarks = column.values, cells.table.remarks
    if values.dtype in (pl.Datetime, pl.Date):
        if getattr(values.dtype, "time_zone", None):
            values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return column.holding(values.cast(_MOMENT))
    if not (column.is_text or values.dtype.is_numeric()):
        raise InputError(f"{heading!r} in {cells.table.name} holds {values.dtype}, not dates. Give time=False.")
    if column.is_text:
        values = blanked(values, values.str.contains(f"{GAP}|^0000-00-00"))
    numbers = values.cast(pl.Float64, strict=False)
    if time_format is not None and (column.is_text or time_format != "%s"):
        moments = _by_format(values.cast(pl.String), time_format)
        if moments.null_count() > values.null_count():
            cells.refuse(column, values.is_not_null() & moments.is_null(), heading, f"does not fit {time_format=}.")
    elif numbers.null_count() == values.null_count():
        moments = _from_numbers(numbers, remarks)
    elif values.str.contains(r"^\d{4}-\d\d-\d\d \d\d:\d\d:[0-5]\d$").all():
        moments = _by_format(values, "%Y-%m-%d %H:%M:%S")
    else:
        moments = _from_text(cells, column.holding(values), heading, orders)
    cells.refuse(column, values.is_not_null() & moments.is_null(), heading, f"is not a date. {_MEND}")
    return column.holding(moments)


def with_clock(cells: Cells, dates: Column, heading: str) -> Column:
    """Add the ``clock`` column, the time of day, to ``dates``."""
    column = cells.columns["clock"]
    text = column.values.cast(pl.String).str.to_lowercase()
    since_midnight = text.str.extract_groups(f"(?:^| ){_CLOCK}$").struct.unnest().select(_time_of_day()).to_series()
    unread = text.is_not_null() & ~text.str.contains(GAP) & since_midnight.is_null()
    cells.refuse(column, unread, heading, "is not a time of day, such as 16:45 or 4:45 PM.")
    elapsed = column.spread(since_midnight.fill_null(0).to_numpy()).astype("timedelta64[us]")
    return Column(pl.Series(dates.to_numpy() + elapsed))


def order_shown(text: pl.Series) -> set[str]:
    """Which of "day" and "month" must come first in some of these dates."""
    parts = (
        text.str.extract_groups(r"^(?:\p{L}+\.?,? )?(\d\d?)[-/. ]+(\d\d?)[-/. ]+\d\d")
        .struct.unnest()
        .cast(pl.Int8, strict=False)
    )
    first, middle = parts
    return {
        order
        for order, shown in (("day", (first > 12) & (middle <= 12)), ("month", (middle > 12) & (first <= 12)))
        if shown.any()
    }


def _by_format(text: pl.Series, time_format: str) -> pl.Series:
    try:
        moments = text.str.to_datetime(time_format.replace(".%f", "%.f"), time_unit="us", strict=False, cache=False)
    except (pl.exceptions.PolarsError, AttributeError) as error:
        raise InputError(f"time_format must be like '%d/%m/%Y %H:%M', not {time_format!r}.") from error
    if "%H" not in time_format and "%I" not in time_format and moments.null_count() > text.null_count():
        # A format for the date alone still settles the order of day and month where a time follows.
        dates = text.str.replace(r"[T, ]+\d\d?:\d\d.*$", "").str.to_datetime(time_format, time_unit="us", strict=False)
        clock = text.str.to_lowercase().str.extract_groups(f" {_CLOCK}$").struct.unnest().select(_time_of_day())
        moments = moments.fill_null(dates + clock.to_series().cast(pl.Duration("us")))
    return moments.dt.replace_time_zone(None)


def _from_numbers(numbers: pl.Series, remarks: list[str]) -> pl.Series:
    """Tell by their size whether numbers are 20260301, a spreadsheet's days, or a count of time since 1970."""
    for least, most, spelling in ((19e6, 21e6, "%Y%m%d"), (19e12, 21e12, "%Y%m%d%H%M%S"), (1800, 2100, "%Y")):
        if numbers.is_between(least, most).all() and (numbers == numbers.floor()).all():
            digits = numbers.cast(pl.Int64).cast(pl.String)
            moments = _by_format(digits + "0101", "%Y%m%d") if spelling == "%Y" else _by_format(digits, spelling)
            if moments.null_count() == numbers.null_count():
                return moments
    if numbers.is_between(25_569, 73_050).all():
        remarks.append("Times were read as a spreadsheet's count of days.")
        return (((numbers - 25_569) * 86_400).round() * 1e6).cast(pl.Int64).cast(_MOMENT)
    typical = np.median(numbers.drop_nulls().head(10_000).abs().to_numpy())
    microseconds = numbers * next(
        (unit for most, unit in ((1e11, 1e6), (1e14, 1e3), (1e17, 1)) if typical < most), 1e-3
    )
    return blanked(microseconds, microseconds.abs() > 2.5e17).round().cast(pl.Int64, strict=False).cast(_MOMENT)


def _from_text(cells: Cells, column: Column, heading: str, orders: set[str]) -> pl.Series:
    text = blanked(column.values, column.values.str.contains(_OTHER_DIGITS))
    text = text.str.to_lowercase().str.replace(_WEEKDAY, "").str.replace(r"(\d)(st|nd|rd|th)\b", "${1}")
    parts = text.str.extract_groups(_PARTS).struct.unnest()
    first, middle, last = (pl.col(part).cast(pl.Int32, strict=False) for part in ("first", "middle", "last"))
    year_first = (pl.col("first").str.len_chars() == 4) & first.is_not_null()
    doubtful = parts.select(~year_first & (first <= 12) & (middle <= 12) & (first != middle)).to_series()
    short = parts.filter(~year_first & (last <= 31) & first.is_not_null() & (middle <= 12))
    if len(short) and short["first"].n_unique() < short["last"].n_unique():  # years vary less than days
        problem = "may have its year first. Give time_format='%y-%m-%d' or time_format='%d-%m-%y', with its separators."
        cells.refuse(column, parts.select(~year_first & (last <= 31) & (first > 12)).to_series(), heading, problem)
    order = _order(cells, column, heading, doubtful, orders)
    month_first = first.is_null() | (middle.is_not_null() & ((middle > 12) | (first <= 12) & (order == "month")))
    month_text = pl.when(~year_first & month_first).then("first").otherwise("middle")
    month = pl.coalesce(
        month_text.cast(pl.Int32, strict=False),
        month_text.str.slice(0, 3).replace_strict(_MONTHS, default=None, return_dtype=pl.Int32),
    )
    day = pl.when(year_first).then(last).when(month_first).then(middle).otherwise(first)
    century = pl.when(last >= 100).then(0).when(last < 69).then(2000).otherwise(1900)
    year = pl.when(year_first).then(first).otherwise(last + century)
    midnight = pl.format("{}-{}-{}", year, month, day).str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    clock = pl.when(pl.col("hour").is_null()).then(0).otherwise(_time_of_day())
    if parts["sign"].null_count() < len(parts) or parts["zone"].is_in(["z", "utc", "gmt"]).not_().any():
        cells.table.remarks.append("Times were converted to UTC.")
    return parts.select((midnight.cast(pl.Int64) + clock - _offset()).cast(_MOMENT)).to_series()


def _order(cells: Cells, column: Column, heading: str, doubtful: pl.Series, orders: set[str]) -> str:
    """Whether the day or the month comes first in the ``doubtful`` dates."""
    shown = order_shown(column.values)
    if len(shown) > 1:
        later = column.values.str.contains(r"^\D*\d\d?[-/. ]+(1[3-9]|[23]\d)[-/. ]")
        cells.refuse(column, later, heading, "has the month first, and other dates have the day first. Mend them.")
    if len(known := shown or orders) == 1:
        return next(iter(known))
    if doubtful.any() and column.values.filter(doubtful).str.contains(r"^\d\d?\.\d\d?\.").all():
        cells.table.remarks.append("Dates with dots were read as day.month.year.")
    else:
        problem = "reads with the day or the month first. Give time_format='%d/%m/%Y' or time_format='%m/%d/%Y'."
        cells.refuse(column, doubtful, heading, problem)
    return "day"


def _time_of_day() -> pl.Expr:
    """Microseconds since midnight from the groups of `_CLOCK`, or null if they are out of range."""
    hour, minute = (pl.col(part).cast(pl.Int64, strict=False) for part in ("hour", "minute"))
    second = pl.col("second").fill_null("0").str.replace(",", ".").cast(pl.Float64, strict=False)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p"))
    elapsed = (hour * 60 + minute) * 60 * 10**6 + (second * 1e6).round().cast(pl.Int64)
    return pl.when((elapsed <= _DAY) & (minute < 60) & (second < 61)).then(elapsed)


def _offset() -> pl.Expr:
    """Microseconds ahead of UTC, or null for a zone whose name has no one meaning."""
    named = pl.col("zone").fill_null("utc").replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Int64)
    minutes = pl.col("hours").cast(pl.Int64).fill_null(0) * 60 + pl.col("minutes").cast(pl.Int64).fill_null(0)
    return (named * 60 + pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes)) * 60 * 10**6
