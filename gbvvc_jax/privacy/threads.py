"""The attacks are many small products, which BLAS's threads slow down severalfold on a busy machine."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def one_thread() -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(ImportError):  # a GPU host may lack it
            from threadpoolctl import threadpool_limits

            stack.enter_context(threadpool_limits(1, "blas"))
        yield
