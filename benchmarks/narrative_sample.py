"""Print a store's largest narratives, each with a seeded sample of its posts, to be judged.

    python -m benchmarks.narrative_sample FOLDER [SEED]

Posts are drawn evenly from a narrative's distinct texts, so that reposts do not flatter it.
"""

import random
import sys

from tocsin import open_store
from tocsin.analysis.narratives import narratives
from tocsin.analysis.narratives.wording import claim_words
from tocsin.cli.output import plain
from tocsin.storage.entries import Field
from tocsin.storage.store import Query

NARRATIVES, POSTS = 20, 10


def main(folder, seed="0"):
    store, rng = open_store(folder), random.Random(int(seed))
    for rank, one in enumerate(narratives(store, Query(), top=NARRATIVES), 1):
        members = store.scan(Query().where(Field.NARRATIVE, one.id))
        texts = {tuple(claim_words(entry.post.text)): entry.post.text for entry in members}
        print(f"\n{rank}. {plain(one.label)} ({one.posts:,} posts, {len(texts):,} texts)")
        for words in rng.sample(sorted(texts), min(POSTS, len(texts))):
            print(f"   - {plain(texts[words])}")


if __name__ == "__main__":
    main(*sys.argv[1:])
