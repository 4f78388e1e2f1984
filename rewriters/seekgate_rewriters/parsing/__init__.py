"""Model output to events. The result never depends on how the text was cut, and the time is linear.

A state is a set of rules, each a pattern of bounded length. Text is held back only while a rule could still match at
its start. Rules that can match at one place agree on where they end, so more text never changes a decision.
"""
