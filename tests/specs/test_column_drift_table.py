from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from specs.data import make_column_drift as simulation
from specs.data.make_column_drift import Column, Motion

TABLE = Path(simulation.__file__).with_name("column_drift.csv")
STEP = 0.002
TIME = np.arange(2000) * STEP


def ramp_response(frequency, damping):
    """An oscillator at rest under a ground acceleration equal to the time."""
    damped = frequency * np.sqrt(1 - damping**2)
    lag = 2 * damping / frequency
    swing = lag * np.cos(damped * TIME) + (2 * damping**2 - 1) / damped * np.sin(damped * TIME)
    return -(TIME - lag + np.exp(-damping * frequency * TIME) * swing) / frequency**2


@pytest.mark.parametrize(("frequency", "damping"), [(3, 0.02), (40, 0), (900, 0.3)])
def test_an_oscillator_follows_the_closed_form(frequency, damping):
    found = simulation.oscillator(frequency, damping, Motion(TIME, STEP))
    np.testing.assert_allclose(found, ramp_response(frequency, damping), rtol=1e-7, atol=1e-12)


def test_a_bare_slender_column_has_the_frequency_of_beam_theory():
    frequencies, _ = simulation.modes(Column(0.3, 0.5, 20, 30e9, top_mass=0))
    expected = 1.875104**2 * np.sqrt(30e9 * 0.3**2 / 12 / 2400) / 20**2
    assert frequencies[0] == pytest.approx(expected, rel=0.005)


def test_a_column_under_a_heavy_mass_is_one_oscillator():
    depth, width, height, modulus, mass = 0.9, 0.6, 2.5, 30e9, 1e7
    flexibility = 4 * height**3 / (modulus * width * depth**3) + 3.12 * height / (modulus * width * depth)
    found = simulation.top_displacement(Column(depth, width, height, modulus, mass), Motion(TIME, STEP))
    np.testing.assert_allclose(found, ramp_response((flexibility * mass) ** -0.5, 0.02), rtol=1e-3, atol=1e-9)


def test_the_table_holds_each_case_once():
    cases = pl.read_csv(TABLE).drop("peak_displacement")
    assert len(cases) == cases.n_unique() == 5 * 36 * 3 * 2


def test_the_script_regenerates_the_table(public_data, tmp_path):
    simulation.write_table(tmp_path / "again.csv")
    # Another CPU may round the sixth digit the other way.
    assert_frame_equal(pl.read_csv(tmp_path / "again.csv"), pl.read_csv(TABLE), rel_tol=2e-5, abs_tol=0)
