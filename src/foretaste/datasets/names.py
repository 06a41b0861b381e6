"""Invented handles and film titles."""

import numpy as np
from numpy.typing import NDArray

_ADJECTIVES = """
    Amber Bitter Borrowed Broken Burning Copper Crimson Crooked Distant Drifting Electric
    Endless Faded Falling Forgotten Frozen Gentle Gilded Hidden Hollow Humble Idle Lonely Lucky
    Marble Midnight Narrow Nimble Northern Painted Paper Patient Quiet Restless Rusty Scarlet
    Secret Silver Sleeping Stolen Sudden Sunken Tangled Velvet Wandering Wicked Winter Wooden
""".split()  # noqa: SIM905
_NOUNS = """
    Anchor Archive Avenue Balloon Bridge Canyon Carnival Cathedral Comet Compass Courier Desert
    Engine Ferry Frontier Garden Glacier Harbor Horizon Island Kingdom Ladder Lantern Letter
    Lighthouse Meadow Mirror Monsoon Orchard Parade Passenger Piano Planet Promise Railway River
    Satellite Signal Station Summit Theater Tide Tower Valley Verdict Voyage Waltz Window
""".split()  # noqa: SIM905
_ANIMALS = """
    badger beaver bison crane dingo falcon ferret finch gecko heron ibis jackal koala lemur
    llama lynx magpie marmot moose newt orca osprey otter panda pelican puffin quail raven robin
    seal sparrow stoat tapir toucan walrus wombat wren yak zebra
""".split()  # noqa: SIM905


def handles(n: int, random: np.random.Generator) -> NDArray[np.object_]:
    """`n` distinct user names in sorted order, such as `quiet_otter`."""
    stems = [f"{adjective.lower()}_{animal}" for adjective in _ADJECTIVES for animal in _ANIMALS]
    return _numbered(stems, n, "", random)


def titles(n: int, random: np.random.Generator) -> NDArray[np.object_]:
    """`n` distinct film titles in sorted order, such as `The Paper Lantern`."""
    stems = [f"The {adjective} {noun}" for adjective in _ADJECTIVES for noun in _NOUNS]
    return _numbered(stems, n, " ", random)


def _numbered(
    stems: list[str], n: int, gap: str, random: np.random.Generator
) -> NDArray[np.object_]:
    """The stems in random order, and then again with a number, as often as it takes."""
    stems = random.permutation(stems).tolist()
    places = (divmod(place, len(stems)) for place in range(n))
    names = (stems[stem] + (f"{gap}{lap + 1}" if lap else "") for lap, stem in places)
    return np.array(sorted(names), object)
