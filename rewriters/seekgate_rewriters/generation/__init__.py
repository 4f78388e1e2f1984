"""One answer from one or more engine requests.

`Generation` decides which requests to make, and each is a `Segment`. A segment's output passes through these stages,
each of which is left out if the request does not need it:

    ids ─► decoding ─► guard ─► the dialect's parser ─► filters (with stops) ─► logprobs ─► events

`prompts` spells the answer so far, from which the next segment continues.
"""
