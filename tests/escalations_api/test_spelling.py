from itertools import permutations

import pytest

from escalations_api.domain.spelling import search_keys, stored_keys


def finds(typed, recorded):
    return bool(search_keys(typed) & stored_keys(recorded))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("4711", "0004711"),
        ("C-12", "C-0012"),
        ("COIL-5", "coil05"),
        ("2024-001", "2024-1"),
        ("2024-001", "2024001"),
        ("A/7.b", "a_7-B"),
        ("4711", "4711.0"),
        ("4711", "4,711.00"),
        ("1234567", "1.234.567"),
        ("12000", "12.000"),
        ("47.5", "47,5"),
        ("4711.10", "4711.1"),
        ("123456789012", "1.23457E+11"),
        ("123456789012", "1,23E+11"),
        ("120000000000", "1.2E+11"),
        ("12E3", "1.20E+04"),
        ("12E3", "12000"),
        ("12345678901234567", "12345678901234500"),
        ("1-2", "2-Jan"),
        ("1/2", "01-Feb"),
        ("1-2", "02-ene"),
        ("3-2024", "Mar-24"),
        ("MAR1", "1-Mar"),
        ("2024-01-15", "1/15/2024"),
        ("1-15-24", "1/15/2024"),
        ("0042", "'0042"),
        ("4711", "Lot 4711"),
        ("A-7", "lot no. A-7"),
        ("LÅT-7", "LAT-7"),
        ("B105", "BIO5"),
        ("LOT-7", "L0T-7"),
        ("4711", "O47ll"),
    ],
)
def test_near_spellings_find_each_other(one, other):
    assert finds(one, other)
    assert finds(other, one)


@pytest.mark.parametrize(
    "series",
    [
        [f"LOT-{n}" for n in range(130)],
        [f"COIL{n:03}" for n in range(130)],
        [str(n) for n in range(100000000000, 100000000020)],
        [str(n) for n in range(12345678901234561, 12345678901234580)],
        [f"2024-{month:02}-{day:02}" for month in range(1, 13) for day in range(1, 13)],
        [f"4711-{n}" for n in range(1, 30)],
        [f"{n}E1" for n in range(1, 30)],
    ],
    ids=lambda series: series[0],
)
def test_consecutive_lots_are_not_alike(series):
    searched, stored = ({lot: keys(lot) for lot in series} for keys in (search_keys, stored_keys))
    assert [(a, b) for a, b in permutations(series, 2) if searched[a] & stored[b]] == []


@pytest.mark.parametrize("lot", ["--", "lot", "9" * 200, "9e99", "0e0", "ﷺ" * 200, "٣-٤", "²"])
def test_any_lot_finds_itself(lot):
    assert finds(lot, lot)
