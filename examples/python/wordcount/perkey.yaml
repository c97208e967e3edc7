# doc:start config
group: word-count
inputs: [lines, words]
command: [python3, wordcount.py]
workers: 2
exactly-once: true
feed: lines.txt # only under --dev
# doc:end
