"""Invented names for the generated artists, tracks and shop products."""

import numpy as np
import polars as pl

_QUALITIES = """Amber Ashen Borrowed Brass Broken Cobalt Copper Crooked Distant Drifting Early
    Faded Feral Gentle Gilded Glass Hidden Hollow Idle Indigo Last Little Lonesome Lucky Marble
    Midnight Narrow Neon Northern Open Pale Paper Patient Quiet Restless Rusted Salt Scarlet
    Silver Sleepless Slow Static Sudden Sunken Tender Tidal Velvet Wandering Wild Winter"""
_BANDS = """Anchors Antennas Archers Beacons Cartographers Comets Compasses Couriers Cranes
    Dynamos Ferries Finches Glaciers Herons Hours Islanders Jackdaws Kestrels Kites Lanterns
    Lodgers Magpies Meridians Minnows Moths Orchards Otters Parades Pilots Pylons Radios Sailors
    Satellites Semaphores Starlings Tailors Tenants Thistles Trams Turbines"""
_THINGS = """Afternoon Avenue Balcony Boulevard Bridges Carousel Coastline Daylight Echo Embers
    Engine Fever Fields Garden Goodbye Gravity Harbour Heart Highway Holiday Horizon Hotel Letters
    Lights Lullaby Machine Mirror Monday Morning Ocean Parade Postcard Promise Rain River Rooftops
    Season Shadow Signal Skyline Station Summer Thunder Tide Town Valley Waltz Weather Window"""
_PRODUCTS = {
    "KITCHEN": "MUG,TEAPOT,APRON,EGG CUP,CAKE TIN,TEA TOWEL,JUG,TRAY",
    "GARDEN": "TROWEL,PLANT POT,WATERING CAN,BIRD FEEDER,SEED BOX,KNEELER,GLOVES,TWINE",
    "DESK": "NOTEBOOK,PENCIL SET,DIARY,BOOKMARK,LETTER RACK,STAMP SET,RULER,PEN POT",
    "PARTY": "BUNTING,NAPKINS,PAPER CUPS,GIFT WRAP,CANDLES,GIFT TAGS,CAKE STAND,BALLOONS",
    "HOME": "CUSHION,LANTERN,DOORMAT,PHOTO FRAME,VASE,WALL CLOCK,COAT HOOK,THROW",
}
_PATTERNS = "FERN,HERON,SEASIDE,LEMON,STARRY,HEDGEHOG,TARTAN,POPPY"


def artist_names(count: int, rng: np.random.Generator) -> pl.Series:
    """`count` distinct band names."""
    qualities = _QUALITIES.split()
    names = [f"The {quality} {band}" for quality in qualities for band in _BANDS.split()]
    singular = [thing for thing in _THINGS.split() if not thing.endswith("s")]
    names += [f"{thing} {band}" for thing in singular for band in _BANDS.split()]
    lap, name = np.divmod(np.arange(count), len(names))
    suffix = pl.Series([f" {number + 1}" if number else "" for number in lap])
    return pl.Series(names).gather(rng.permutation(len(names))[name]) + suffix


def track_titles(count: int, rng: np.random.Generator) -> pl.Series:
    """`count` song titles, which repeat now and then as real ones do."""
    things = _THINGS.split()
    titles = [f"{quality} {thing}" for quality in _QUALITIES.split() for thing in things]
    titles += [f"{one} and {other}" for one in things[::2] for other in things[1::2]]
    titles += [
        f"{word} the {thing}" for word in ("After", "Before", "Beyond", "For") for thing in things
    ]
    return pl.Series(titles).gather(np.resize(rng.permutation(len(titles)), count))


def product_names() -> pl.DataFrame:
    """A gift shop's products: every pattern on every kind of thing, by department."""
    rows = [
        (department, pattern, f"{pattern} {thing}")
        for department, things in _PRODUCTS.items()
        for pattern in _PATTERNS.split(",")
        for thing in things.split(",")
    ]
    return pl.DataFrame(rows, ["department", "pattern", "description"], orient="row")
