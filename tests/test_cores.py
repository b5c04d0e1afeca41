import pytest

from taxokit import cores


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["150000 100000\n"], 2),
        (["max 100000\n"], 8),
        (["50000\n", "100000\n"], 1),
        (["-1\n", "100000\n"], 8),
        (["6400000 100000\n"], 8),
    ],
)
def test_the_default_threads_keep_to_a_containers_quota(files, expected, tmp_path, monkeypatch):
    for name, text in enumerate(files):
        (tmp_path / str(name)).write_text(text)
    monkeypatch.setattr(cores, "QUOTAS", [[tmp_path / "missing"], sorted(tmp_path.iterdir())])
    monkeypatch.setattr(cores, "_quota", cores._quota.__wrapped__)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    assert cores.usable_cores() == expected
