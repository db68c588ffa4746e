"""Public corpora read to their published counts. The small splits stand for the large."""

import pytest

from regraft.jobs.inspect import inspect

SENTENCES = [
    ("sst2/dev.tsv.gz", {}, "class", 2, [872]),
    ("cola/out_of_domain_dev.tsv.gz", {"label": 2}, "class", 2, [516]),
    ("mrpc", {}, "class", 2, [3668, 408, 1725]),
    ("stsb", {}, "number", 0, [5749, 1500, 1379]),
    ("rte", {}, "class", 2, [2490, 277]),
    ("wnli", {}, "class", 2, [635, 71]),
    ("qnli/dev.tsv.gz", {}, "class", 2, [5463]),
    ("qnli/train_sample.json.gz", {}, "class", 2, [8999]),
    ("qqp/train_sample.tsv.gz", {}, "class", 2, [23497]),
    ("qqp/wang_dev.tsv.gz", {}, "class", 2, [9446]),
    ("mnli/train_48.tsv.gz", {}, "class", 3, [48]),
    ("mnli/matched_sample.tsv.gz", {}, "class", 3, [1000]),
    ("snli/labels.dev.gz", {}, "class", 3, [9842]),
    ("snli/train_sample.tsv.gz", {}, "class", 3, [20000]),
    ("sick", {"label": "relatedness_score"}, "number", 0, [4500, 500, 4927]),
    ("trec/train_5500.label.gz", {}, "class", 50, [5452]),
    ("banking77", {}, "class", 77, [10003, 3080]),
    ("mr", {}, "class", 2, [10662]),
    ("cr", {}, "class", 2, [2407 + 1368 - 4]),  # Four of the lines are blank.
    ("subj", {}, "class", 2, [10000]),
    ("sst5", {}, "class", 5, [8544, 1101, 2210]),
    ("goemotions/dev.tsv.gz", {}, "multilabel", 28, [5426]),
    ("imdb", {}, "class", 2, [1707, 245, 488]),
    ("20newsgroups/20_newsgroups.tar.gz", {}, "class", 20, [1500]),
    ("xprobe/tree_depth/va.txt.gz", {}, "class", 5, [5000]),
    ("superglue/BoolQ/val.jsonl.gz", {}, "class", 2, [3270]),
    ("superglue/CB", {}, "class", 3, [250, 56]),
    ("xnli/dev-ar.tsv.gz", {}, "class", 3, [2490]),
    ("pawsx/dev-zh.tsv.gz", {}, "class", 2, [2000]),
    ("sib200/jpn_Jpan", {}, "class", 7, [701, 99, 204]),
]
WORDS = [
    ("ud_ewt/en_ewt-ud-dev.conllu.gz", {}, "tags", 2001, 25147),
    ("streusle/streusle.ud_dev.conllulex.gz", {"label": "ss"}, "tags", 554, 5396),
    ("conll2000/test.txt.gz", {}, "spans", 2012, 47377),
    ("wnut17/wnut17train.conll.gz", {}, "spans", 3394, 62730),
    ("wnut17/emerging.dev.conll.gz", {}, "spans", 1009, 15733),
    ("uner/ru_pud-ud-test.iob2.gz", {}, "spans", 1000, 19355),
    ("uner/da_ddt-ud-dev.iob2.gz", {}, "spans", 564, 10332),
    ("wikigold/wikigold.conll.txt.gz", {}, "spans", 1696, 39007),
    ("gum_dep/en_gum-ud-dev.conllu.gz", {}, "tags", 1575, 28119),
    ("meantime/dev.conll.gz", {"label": 4}, "tags", 87, 1554),
    ("pmb/dev.conll.gz", {"label": 4}, "tags", 1174, 7368),
    ("multiged/de_falko-merlin_dev.tsv.gz", {}, "tags", 2503, 39444),
    ("sdp_sample/dm.wsj.sdp.gz", {"label": 4}, "tags", 89, 1968),
    ("ud_pud/fi_pud-ud-test.conllu.gz", {}, "tags", 1000, 15813),
]


@pytest.mark.parametrize(
    ("name", "options", "kind", "labels", "sizes"), SENTENCES, ids=[row[0] for row in SENTENCES]
)
def test_sentence_corpora(shared, name, options, kind, labels, sizes):
    found = inspect(shared / "sentences" / name, **options)
    assert (found.kind, len(found.labels)) == (kind, labels)
    assert [split.examples for split in found.splits.values()] == sizes


@pytest.mark.parametrize(
    ("name", "options", "kind", "sentences", "words"), WORDS, ids=[row[0] for row in WORDS]
)
def test_word_corpora(shared, name, options, kind, sentences, words):
    found = inspect(shared / "words" / name, **options)
    assert (found.kind, found.examples, found.words) == (kind, sentences, words)
