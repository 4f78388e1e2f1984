"""The log never makes its caller wait."""

import os

from seekgate.telemetry.logs import LineWriter


def test_lines_that_a_full_pipe_cannot_take_are_dropped_whole_and_counted():
    reading, writing = os.pipe()
    writer = LineWriter(writing)
    for number in range(50_000):
        writer.add(b"%099d\n" % number)
    assert writer.dropped > 0
    with os.fdopen(reading, "rb") as pipe:
        numbers = [int(pipe.readline()) for _ in range(50_000 - writer.dropped)]
        writer.add(b"after\n")
        writer.close()
        os.close(writing)
        assert pipe.read() == b"after\n"
    assert numbers == sorted(set(numbers))


def test_lines_for_a_closed_pipe_are_counted():
    reading, writing = os.pipe()
    os.close(reading)
    writer = LineWriter(writing)
    writer.add(b"one\n")
    writer.add(b"two\n")
    writer.close()
    os.close(writing)
    assert writer.dropped == 2
