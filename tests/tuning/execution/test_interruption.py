import signal
import threading

import pytest
from joblib import parallel_config

import tidytree as tt
from tests.support.instrumented_engines import create_instrumented_spec
from tests.support.tuning_data import SINE_DATA


def test_ctrl_c_returns_during_fit_and_saves_completed_resamples():
    fit_threads, release_event = [], threading.Event()

    def interrupt_fourth_fit(*_):
        fit_threads.append(threading.current_thread())
        if len(fit_threads) == 4:
            signal.raise_signal(signal.SIGINT)
            release_event.wait(60)

    spec = create_instrumented_spec(interrupt_fourth_fit)
    with parallel_config(n_jobs=1), pytest.raises(KeyboardInterrupt, match="last_tune_result"):
        spec.fit_resamples("y ~ x", tt.vfold_cv(SINE_DATA), metrics=tt.rmse)
    assert fit_threads[-1].is_alive()
    release_event.set()
    fit_threads[-1].join()
    assert len(fit_threads) == 4
    assert tt.last_tune_result().collect_metrics()["n"].tolist() == [3]
