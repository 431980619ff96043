from benchmarks.device.kill_run import kill_run


def test_random_kills_and_freezes_lose_nothing():
    run = kill_run(faults=20, seed=1, modules=60, pause=0.4)
    assert not run.problems
    assert run.remembered
    assert run.answered
