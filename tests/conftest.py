import pytest

import raterstan as rs
from factories import list_model_names
from raterstan.backend.compiler import compile_programs
from raterstan.backend.toolchain import get_toolchain
from stanmodels import VARIANTS, render


@pytest.fixture(scope="session")
def cmdstan_toolchain():
    return get_toolchain()


@pytest.fixture(scope="module")
def compiled_programs(cmdstan_toolchain, request):
    """Compile the programs of the family under test. Together, they use every core."""
    family = request.path.parent.name
    compile_programs(
        {name: render(VARIANTS[name]) for name in list_model_names(family)}, cmdstan_toolchain
    )


@pytest.fixture(scope="session")
def simulated_rankings():
    """Simulated rankings by raters who differ clearly in leniency."""
    values = {"leniency": [-0.8, 0.0, 0.8], "latitude": [1.6, 1.0, 0.5]}
    return rs.FCRM().simulate(persons=150, raters=3, blocks=8, keyed=True, values=values, seed=1)


@pytest.fixture(scope="session")
def fit(simulated_rankings):
    return rs.FCRM().fit(simulated_rankings.data, seed=1, progress=False)


@pytest.fixture(scope="session")
def fit_without_leniency(simulated_rankings):
    return rs.FCRM(leniency=None).fit(simulated_rankings.data, seed=1, progress=False)
