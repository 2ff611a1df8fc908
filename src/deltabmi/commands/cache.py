"""deltabmi cache"""

from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.options import parse


def cache(config: Config) -> None:
    store = building.cache_of(config)
    print(f"{store.root}: {store.size() / 1e6:,.0f} MB")
    if parse(bool, config["clear"], "clear"):
        store.clear()
        print("Cleared.")
