"""Counts words exactly once. From the repository's root: perkey run examples/python/wordcount/perkey.yaml --dev"""

# doc:start wordcount
import perkey
from perkey.codecs import INT64, JSON, STRING

count = perkey.Value("count", INT64)
words = perkey.Output("words", STRING, STRING)
totals = perkey.Output("totals", STRING, JSON)


@perkey.handler(keys=STRING, values=STRING, uses=[count, words, totals])
def word_count(ctx: perkey.Context, record: perkey.Record[str, str]) -> None:
    if record.topic == "lines":
        # State belongs to a key, so each word goes round again as one.
        for word in record.value.lower().split():
            words.emit(ctx, word, "")
    else:
        n = count.get(ctx, 0) + 1
        count.set(ctx, n)
        totals.emit(ctx, record.key, n)


if __name__ == "__main__":
    perkey.serve(word_count)
# doc:end
