"""Execution on a Dask cluster. This module imports dask.distributed, so import it lazily."""

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any
from uuid import uuid4

from distributed import WorkerPlugin, as_completed, get_worker


class _ContextPlugin(WorkerPlugin):  # type: ignore[misc]
    def __init__(self, context: object) -> None:
        self.context = context


class DaskExecutor:
    """Runs functions of one `context`, of which every worker of `client` stores a copy.

    The context is sent as a worker plugin, which the scheduler delivers once to each worker,
    including those that join or restart. Scattered data would be lost with its worker, and the
    scheduler would assign all tasks to the worker that stores it.
    """

    def __init__(self, client: Any, submit_options: Mapping[str, Any], context: object) -> None:
        self._client, self._submit_options = client, {"pure": False, **submit_options}
        self._plugin_name = f"tidytree-{uuid4().hex}"
        client.register_plugin(_ContextPlugin(context), name=self._plugin_name)

    def run_batches[R](self, batches: Sequence[Callable[[Any], R]]) -> Generator[R]:
        """Call each of `batches` with the context; yield the results in order of completion."""
        client = self._client
        futures = [
            client.submit(_evaluate_resamples, batch, self._plugin_name, **self._submit_options)
            for batch in batches
        ]
        try:
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
        finally:
            client.cancel(futures)

    def close(self) -> None:
        """Release the context on every worker."""
        self._client.unregister_worker_plugin(self._plugin_name)


def _evaluate_resamples[R](batch: Callable[[Any], R], plugin_name: str) -> R:
    """Call `batch` with the context that the current worker stores under `plugin_name`."""
    return batch(get_worker().plugins[plugin_name].context)
