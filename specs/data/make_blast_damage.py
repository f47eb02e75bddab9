"""Simulate blast_damage.csv: concrete columns under blast, as elastic-plastic oscillators. Not for design."""

import csv
import random
from bisect import bisect_right
from dataclasses import asdict, dataclass
from math import cbrt, exp, hypot, log, sqrt
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

ROWS = 703
SEED = 0
AIR = 101_325.0  # Pa
SIDE = 0.4  # m
DENSITY = 2400.0  # kg/m3
STEEL = 500e6  # Pa, the yield stress of bars and ties
LOAD_MASS_FACTOR = 0.72
# The ductility demands at which D2, D3, D4 and D5 start.
LIMITS = {"shear": (0.7, 0.85, 1.3, 1.8), "flexure": (1.0, 1.25, 2.0, 3.0)}


@dataclass(frozen=True)
class Column:
    """A square column, fixed at both ends. `fc` is in MPa; all results are in SI units."""

    fc: float
    axial_ratio: float
    aspect_ratio: float
    long_ratio: float
    trans_ratio: float

    @property
    def height(self) -> float:
        return 2 * self.aspect_ratio * SIDE

    @property
    def moment_capacity(self) -> float:
        # Eight bars, three on each face, with 0.8 of the side between the outer layers.
        bars = 3 / 8 * self.long_ratio * STEEL * 0.8
        thrust = 0.5 * self.axial_ratio * self.fc * 1e6 * (1 - self.axial_ratio / 0.85)
        return (bars + thrust) * SIDE**3

    @property
    def shear_capacity(self) -> float:
        concrete = 0.17e6 * sqrt(self.fc) * (1 + self.axial_ratio * self.fc / 14)
        # The ratio is by volume, and half of the ties' steel runs along the load.
        return (concrete + self.trans_ratio / 2 * STEEL) * 0.85 * SIDE**2

    @property
    def shear_margin(self) -> float:
        """Shear capacity over the shear at which both ends yield in a lateral-load test."""
        return self.shear_capacity * self.height / (2 * self.moment_capacity)

    @property
    def mode(self) -> str:
        return "shear" if self.shear_margin < 1 else "flexure"

    @property
    def resistance(self) -> float:
        """The largest uniform load, in total."""
        return 16 * self.moment_capacity / self.height * min(self.shear_margin, 1)

    @property
    def frequency(self) -> float:
        cracked_rigidity = 0.5 * 4700e6 * sqrt(self.fc) * SIDE**4 / 12
        mass = LOAD_MASS_FACTOR * DENSITY * SIDE**2 * self.height
        return sqrt(307 * cracked_rigidity / self.height**3 / mass)


def incident_wave(standoff: float, charge: float) -> tuple[float, float]:
    """Peak overpressure (Pa) and impulse (Pa s) of TNT in free air, by Kinney and Graham (1985)."""
    z = standoff / cbrt(charge)
    ratio = 808 * (1 + (z / 4.5) ** 2) / (hypot(1, z / 0.048) * hypot(1, z / 0.32) * hypot(1, z / 1.35))
    bar_milliseconds = 0.067 * sqrt(1 + (z / 0.23) ** 4) / (z**2 * cbrt(1 + (z / 1.55) ** 3))
    return ratio * AIR, 100 * bar_milliseconds * cbrt(charge)


def reflected(pressure: float) -> float:
    """The overpressure on a face square to the wave, by the Rankine-Hugoniot relations for ideal air."""
    return 2 * pressure * (7 * AIR + 4 * pressure) / (7 * AIR + pressure)


def ductility(load: float, duration: float) -> float:
    """Peak over yield displacement of an undamped elastic-plastic oscillator under a triangular pulse.

    `load` is the peak force over the resistance, and `duration` is in radians of the elastic vibration.
    """

    def rates(time: float, state: np.ndarray) -> list[float]:
        # The first peak is the highest, so the spring never unloads before the end.
        return [state[1], load * max(1 - time / duration, 0) - min(state[0], 1)]

    def velocity(time: float, state: np.ndarray) -> float:
        return state[1]

    vars(velocity).update(terminal=True, direction=-1)
    return solve_ivp(rates, (0, np.inf), [0, 0], events=velocity, rtol=1e-8, atol=1e-11).y[0, -1]


def grade(column: Column, standoff: float, charge: float) -> str:
    pressure, impulse = incident_wave(standoff, charge)
    force = reflected(pressure) * SIDE * column.height
    demand = ductility(force / column.resistance, 2 * impulse / pressure * column.frequency)
    return f"D{1 + bisect_right(LIMITS[column.mode], demand)}"


def write_table(path: Path) -> None:
    rng = random.Random(SEED)

    def log_uniform(low: float, high: float) -> float:
        return exp(rng.uniform(log(low), log(high)))

    rows = []
    for _ in range(ROWS):
        column = Column(
            fc=round(log_uniform(20, 80), 1),
            axial_ratio=round(rng.uniform(0.05, 0.5), 3),
            aspect_ratio=round(log_uniform(1.2, 6), 2),
            long_ratio=round(rng.uniform(0.01, 0.04), 4),
            trans_ratio=round(log_uniform(0.002, 0.025), 4),
        )
        charge = round(log_uniform(100, 1000))
        standoff = round(log_uniform(0.45, 6.0) * cbrt(charge), 2)
        blast = {"standoff": standoff, "charge": charge}
        rows.append(blast | asdict(column) | {"grade": grade(column, standoff, charge)})
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        table.writeheader()
        table.writerows(rows)


if __name__ == "__main__":
    write_table(Path(__file__).with_name("blast_damage.csv"))
