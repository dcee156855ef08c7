"""Published word lists by name."""

import json

from fastvec._utils.validation import validate_choice
from fastvec.evaluate.datasets import fetch

# The lists x, y, a and b of each test, in the order of Caliskan, Bryson and Narayanan (2017).
WEAT_TESTS = {
    "flowers-insects": ("flowers", "insects", "pleasant_5", "unpleasant_5a"),
    "instruments-weapons": ("instruments", "weapons", "pleasant_5", "unpleasant_5a"),
    "race-1": ("european_american_names_5", "african_american_names_5", "pleasant_5", "unpleasant_5b"),
    "race-2": ("european_american_names_7", "african_american_names_7", "pleasant_5", "unpleasant_5b"),
    "race-3": ("european_american_names_7", "african_american_names_7", "pleasant_9", "unpleasant_9"),
    "career-family": ("male_names", "female_names", "career", "family"),
    "math-arts": ("math", "arts", "male_terms", "female_terms"),
    "science-arts": ("science", "arts_2", "male_terms_2", "female_terms_2"),
    "mental-physical": ("mental_disease", "physical_disease", "temporary", "permanent"),
    "young-old": ("young_people_names", "old_people_names", "pleasant_9", "unpleasant_9"),
}


def weat_list(name: str) -> list[str]:
    """Return a published WEAT word list, which is downloaded on first use.

    Parameters
    ----------
    name : str
        The list's name, such as "male_terms". The values of `WEAT_TESTS` contain the names.

    Returns
    -------
    list of str

    Raises
    ------
    ValueError
        If no list has this name.
    """
    lists = json.loads(fetch("weat").read_bytes())
    return lists[validate_choice("a WEAT list", name, lists)]


def weat_test(name: str) -> list[list[str]]:
    """Return the lists of a published test, for ``weat(vectors, *weat_test("career-family"))``.

    Parameters
    ----------
    name : str
        A key of `WEAT_TESTS`.

    Returns
    -------
    list of list of str
        The lists x, y, a and b.

    Raises
    ------
    ValueError
        If no test has this name.
    """
    return [weat_list(key) for key in WEAT_TESTS[validate_choice("a WEAT test", name, WEAT_TESTS)]]
