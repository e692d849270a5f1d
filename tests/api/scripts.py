"""Python programs as a user would run them: in a process of their own."""

import sys
import textwrap

from tests.lab import PATIENCE


def start_python(lab, source, **more):
    return lab.start(lab.write("script.py", textwrap.dedent(source)), program=[sys.executable], **more)


def output_of(child):
    out, err = child.communicate(timeout=PATIENCE)
    assert child.returncode == 0, err
    return out


def run_python(lab, source):
    return output_of(start_python(lab, source))
