"""Work shared between the caller and a pool."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tacitfit._threads import Workers


@pytest.fixture
def workers():
    with ThreadPoolExecutor(2) as pool:
        yield Workers(3, pool)


@pytest.mark.parametrize("count", [0, 1, 2, 500])
def test_results_keep_their_order(workers, count):
    assert workers.map(str, iter(range(count))) == [str(item) for item in range(count)]


def test_every_thread_works_and_no_more(workers):
    together = threading.Barrier(3, timeout=30)

    def whose(_):
        together.wait()
        return threading.get_ident()

    assert len(set(workers.map(whose, range(9)))) == 3


def test_an_error_in_another_thread_reaches_the_caller(workers):
    together, caller = threading.Barrier(3, timeout=30), threading.get_ident()

    def fail_elsewhere(_):
        together.wait()
        if threading.get_ident() != caller:
            raise ValueError("from the pool")

    with pytest.raises(ValueError, match="from the pool"):
        workers.map(fail_elsewhere, range(3))
