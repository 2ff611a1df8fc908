"""deltabmi simulate"""

import logging
from pathlib import Path

from deltabmi.commands import building
from deltabmi.commands.catalogue import Config

log = logging.getLogger(__name__)


def simulate(config: Config) -> Path:
    out = building.out_of(config)
    building.instantiate({key: value for key, value in config.items() if key != "out"}, "").write(out)
    log.info("Wrote a simulated cohort. Use it with: data=folder data.root=%s", out)
    return out
