"""Model output to events, for every family. The result never depends on how the text was cut, and the time is linear.

    syntax      what a family says about its markup: a few patterns
    states      the states, the tokens that each one knows, and where each token leads
    patterns    every token's pattern, built from a syntax; each recovery is written there once
    scanner     finds the next token (with `compiled` and `lexicon`), and holds back only text that may begin one
    parser      reasoning, the answer, and whether the model meant a call (with `doubt` and `prose`)
    call        the inside of one call (with `names`, `arguments`, `values` and `envelope`)

Every pattern has a bounded length, and text is scanned at most twice.
"""
