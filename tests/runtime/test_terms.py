import numpy as np
import tiny
from sklearn.feature_extraction.text import TfidfVectorizer

from regraft.probing.learners import Counter
from regraft.runtime.terms import Terms, text_terms
from regraft.tasks.targets import Gold


def test_tfidf_as_scikit_learn():
    texts = [row["text"] for row in tiny.rows("class", 80)]
    inputs = [(text,) for text in texts]
    ours = Terms.learn("tfidf", inputs[:60], word_level=False, most=None)(inputs)
    theirs = TfidfVectorizer(analyzer=text_terms, min_df=2, sublinear_tf=True).fit(texts[:60])
    theirs = theirs.transform(texts)
    # The columns come in another order, which no inner product sees.
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)


def test_each_words_most_frequent_tag_and_the_commonest_for_a_new_word():
    words = [("can", "can", "can", "a", "b", "c", "d", "once")]
    gold = Gold.of("tags", [tuple("VVNNNNNV")], "NV")
    terms = Terms.learn("lexicon", words, word_level=True, most=None)
    head = Counter(terms(words), np.arange(8), gold).fit(0)
    logits = terms([("can", "once", "new")]) @ head.weight + head.bias
    assert [gold.labels[index] for index in logits.argmax(1)] == ["V", "V", "N"]
