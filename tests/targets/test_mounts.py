import pytest

from mcpcaliper.model.errors import InputError
from mcpcaliper.targets.packages import parse_mount


@pytest.mark.parametrize("text", ["~no-such-user/data:rw", "a" * 5000], ids=["unknown user", "too long"])
def test_a_path_that_the_system_cannot_look_up_is_bad_input(text):
    with pytest.raises(InputError, match="--mount: there is no"):
        parse_mount(text)
