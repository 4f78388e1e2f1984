"""The list of a stored response's input."""

import pytest

from seekgate_rewriters.apis.responses.listing import PageQuery, page_body
from seekgate_rewriters.errors import BadRequestError


@pytest.mark.parametrize("extra", [b'"status":1e999', b'"status":"\xff"', b'"\xff":1'])
def test_a_malformed_field_that_no_prompt_needed_is_the_clients_fault(extra):
    with pytest.raises(BadRequestError):
        page_body("resp_1", [b'{"role":"user","content":"Hi",%b}' % extra], PageQuery())
