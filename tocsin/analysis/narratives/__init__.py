"""Narratives: posts that make the same claim. `tracking` finds them; `reading` describes them."""

from tocsin.analysis.narratives.momentum import Status
from tocsin.analysis.narratives.reading import Narrative, NarrativeDetail, narrative, narratives
from tocsin.analysis.narratives.stories import Coordination

__all__ = ["Coordination", "Narrative", "NarrativeDetail", "Status", "narrative", "narratives"]
