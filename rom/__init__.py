"""The quality that a given effort delivers: Safarkhani, Bilionis and Panchal's simulation and reduced-order model."""

from incentive_env.rom.cases import LENGTH_SCALES, SEARCHERS
from incentive_env.rom.model import QualityROM
from incentive_env.rom.simulation.paths import simulate_quality

__all__ = ["LENGTH_SCALES", "SEARCHERS", "QualityROM", "simulate_quality"]
