from math import atan
from pathlib import Path

import polars as pl
import pytest

from specs.data import make_blast_damage as simulation
from specs.data.make_blast_damage import AIR, Column, ductility, reflected

TABLE = Path(simulation.__file__).with_name("blast_damage.csv")


@pytest.mark.parametrize("impulse", [0.3, 1, 2, 6])
def test_a_short_pulse_turns_its_kinetic_energy_into_work(impulse):
    expected = impulse if impulse <= 1 else (impulse**2 + 1) / 2
    assert ductility(2 * impulse / 1e-4, 1e-4) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("load", [0.2, 0.6, 0.9])
def test_a_long_pulse_acts_as_a_step(load):
    expected = 2 * load if load <= 0.5 else 1 / (2 * (1 - load))
    assert ductility(load, 1e8) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("duration", [3, 10])
def test_an_elastic_peak_within_the_pulse_follows_the_closed_form(duration):
    assert ductility(0.3, duration) == pytest.approx(0.6 * (1 - atan(duration) / duration), rel=1e-6)


def test_reflection_doubles_a_weak_wave_and_multiplies_a_strong_one_by_eight():
    assert [reflected(p) / p for p in (1e-6 * AIR, 1e6 * AIR)] == pytest.approx([2, 8], rel=1e-4)


def test_every_grade_occurs_in_both_modes():
    table = pl.read_csv(TABLE)
    modes = [Column(*row).mode for row in table.drop("standoff", "charge", "grade").rows()]
    assert (table.height, len(set(zip(modes, table["grade"], strict=True)))) == (703, 10)


def test_the_script_regenerates_the_table(tmp_path):
    simulation.write_table(tmp_path / "again.csv")
    assert pl.read_csv(tmp_path / "again.csv").equals(pl.read_csv(TABLE))
