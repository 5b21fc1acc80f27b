import pytest

from mcpcaliper.model.errors import InputError
from mcpcaliper.targets.packages import package_target, parse_mount
from mcpcaliper.targets.recipes import recipe_for


@pytest.mark.parametrize("text", ["~no-such-user/data:rw", "a" * 5000], ids=["unknown user", "too long"])
def test_a_path_that_the_system_cannot_look_up_is_bad_input(text):
    with pytest.raises(InputError, match="--mount: there is no"):
        parse_mount(text)


def test_a_registry_name_may_be_too_long_for_a_file(tmp_path):
    name = "org.example" + "e" * 300 + "/server"

    target = package_target(f"registry:{name}@1")

    assert target.name == name
    assert name in str(recipe_for(target, tmp_path))
