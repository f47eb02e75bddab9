import pytest

import specc
from tests.projects import smooth_table


def test_a_kind_that_cannot_serve_the_table_is_refused_with_an_estimate_and_an_alternative(project):
    spec = project.spec("models:\n  ridge: {}\n  gaussian_process: {}", smooth_table(40_000))
    cause = (
        r"study.yaml:3:\d+: `gaussian_process` cannot serve 40,000 rows .* hours and [\d,]+ GB. Use `auto`"
    )
    with pytest.raises(specc.UserError, match=cause):
        specc.check(spec)
