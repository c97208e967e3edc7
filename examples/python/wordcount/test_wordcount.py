from wordcount import count, totals, word_count, words

from perkey.testing import Kit


# doc:start test
def test_each_word_has_its_own_count() -> None:
    with Kit(word_count, topic="words") as kit:
        for word in ["to", "be", "to"]:
            kit.send(word, "")
        assert kit.pairs(totals) == [("to", 1), ("be", 1), ("to", 2)]
        assert count.get(kit.state("to")) == 2
        # doc:end


def test_a_line_is_split_into_keys() -> None:
    with Kit(word_count, topic="lines") as kit:
        kit.send(None, "To be")
        assert kit.pairs(words) == [("to", ""), ("be", "")]
