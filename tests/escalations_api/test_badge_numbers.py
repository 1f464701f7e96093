import pytest

from escalations_api.domain.badges import BadgeHasher, check_length, shape_of

HASHER = BadgeHasher(lambda: b"one key")


@pytest.mark.parametrize(
    "typed", ["00A41F9C", "a4:1f:9c", " A4-1F-9C\r\n", "]C0A41F9C", ";0A41F9C?", "%a41f9c?"]
)
def test_readers_that_type_a_badge_differently_give_the_same_badge(typed):
    assert HASHER.hash("co", typed) == HASHER.hash("co", "A41F9C")
    assert shape_of(typed) == "6 mixed"


def test_the_hash_depends_on_the_key_the_company_and_every_digit():
    hashes = {
        HASHER.hash("co", "12340"),
        HASHER.hash("co", "1234"),
        HASHER.hash("other", "1234"),
        BadgeHasher(lambda: b"another key").hash("co", "1234"),
    }
    assert len(hashes) == 4


@pytest.mark.parametrize("typed", ["", "0000123", "----", "9" * 65])
def test_a_badge_of_the_wrong_length_is_told_the_limits(typed):
    with pytest.raises(ValueError, match="4 to 64"):
        check_length(typed)
