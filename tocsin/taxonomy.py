"""The names of techniques, themes and stances. Their order is that of every model's outputs."""

from typing import NamedTuple


class Label(NamedTuple):
    """How a technique or theme is put to a reader."""

    title: str
    definition: str


TECHNIQUES = {
    "loaded_language": Label("Loaded language", "Strongly emotive words chosen to sway."),
    "name_calling": Label("Name calling", "A hostile or adoring label pinned on someone."),
    "appeal_to_fear": Label("Appeal to fear", "Dread or prejudice stoked to push a position."),
    "doubt": Label("Casting doubt", "Honesty, competence or safety questioned to discredit."),
    "exaggeration": Label("Exaggeration", "Something blown up, or shrunk to nothing."),
    "smears": Label("Smears", "A reputation attacked with charges of wrongdoing."),
    "appeal_to_authority": Label("Appeal to authority", "Someone's status offered as proof."),
    "black_and_white": Label("False choice", "Only two options allowed, or one dictated."),
    "causal_oversimplification": Label("Single cause", "A complex outcome pinned on one culprit."),
    "flag_waving": Label("Flag-waving", "National or group pride used as the argument."),
    "slogans": Label("Slogans", "A rallying phrase or campaign hashtag."),
    "whataboutism": Label("Whataboutism", "Deflecting by charging the other side with hypocrisy."),
    "straw_man": Label("Straw man", "An opponent's view distorted, then attacked."),
    "bandwagon": Label("Bandwagon", "Something urged because everyone does it."),
    "thought_terminating_cliche": Label("Closing cliché", "A stock phrase that ends discussion."),
    "glittering_generalities": Label("Virtue words", "A position wrapped in freedom or truth."),
    "red_herring": Label("Red herring", "An irrelevant matter dragged in to divert."),
    "reductio_ad_hitlerum": Label("Guilt by association", "An idea tied to a hated regime."),
    "repetition": Label("Repetition", "A word or message repeated to hammer it in."),
    "obfuscation": Label("Insinuation", "Deliberate vagueness that hints at what it won't say."),
}

THEMES = {
    "suspected": Label("Suspected", "Possible cases: symptoms, exposure, awaiting a test."),
    "confirmed": Label("Confirmed", "Diagnosed cases, positive tests, case counts."),
    "recovered": Label("Recovered", "Recoveries, discharges, survivors."),
    "deceased": Label("Deceased", "Deaths, real or claimed, from a disease or a vaccine."),
    "vaccinated": Label("Vaccinated", "People who had a vaccine, doses given, calls to get it."),
    "unvaccinated": Label("Unvaccinated", "People who lack or refuse a vaccine, calls to refuse."),
}

STANCES = {
    "supports": Label("Supports", "In favour of vaccines or public-health measures."),
    "opposes": Label("Opposes", "Against them, or distrustful of them."),
    "neutral": Label("Neutral", "Neutral, unclear, or about something else."),
}


def title_of(name: str) -> str:
    """Return the plain name of a technique, theme or stance; any other name stands for itself."""
    label = TECHNIQUES.get(name) or THEMES.get(name) or STANCES.get(name)
    return label.title if label else name
