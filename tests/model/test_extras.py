import json

import pytest

from mcpcaliper.model.errors import InputError
from mcpcaliper.model.extras import require


def test_an_installed_module_is_returned():
    assert require("json", "study") is json


def test_a_missing_module_names_the_command_that_installs_it():
    with pytest.raises(InputError, match=r'needs not_installed\.part.*pip install "\.\[cluster\]"'):
        require("not_installed.part", "cluster")
