"""A made-up treebank that a random encoder can learn."""

import random

NOUNS = ["invoice", "card", "refund", "price", "parcel", "account", "order", "screen"]
VERBS, ADJECTIVES = ["charged", "sent", "lost", "opened"], ["new", "late", "wrong"]


def sentence(chance):
    """Words with their tag, head and relation."""

    def phrase(first, head, relation):
        modifiers = [("the", "DET", "det")]
        modifiers += [
            (word, "ADJ", "amod") for word in chance.sample(ADJECTIVES, chance.randrange(3))
        ]
        noun = first + len(modifiers)
        words = [(word, tag, noun, name) for word, tag, name in modifiers]
        return [*words, (chance.choice(NOUNS), "NOUN", head or noun + 1, relation)]

    subject = phrase(1, None, "nsubj")
    verb = len(subject) + 1
    return [*subject, (chance.choice(VERBS), "VERB", 0, "root"), *phrase(verb + 1, verb, "obj")]


def conllu(count, seed=0):
    chance, lines = random.Random(seed), []
    for _ in range(count):
        for number, (word, tag, head, name) in enumerate(sentence(chance), 1):
            mention = f"Entity=(e{NOUNS.index(word) % 3}-thing)" if tag == "NOUN" else "_"
            cells = [number, word, "_", tag, tag[0], "_", head, name, f"{head}:{name}", mention]
            lines.append("\t".join(map(str, cells)))
        lines.append("")
    return "\n".join(lines) + "\n"


def write_treebank(folder, sizes=(120, 30, 30)):
    folder.mkdir(parents=True)
    for seed, (split, count) in enumerate(zip(("train", "dev", "test"), sizes, strict=True)):
        (folder / f"{split}.conllu").write_text(conllu(count, seed), encoding="utf-8")
    return folder
