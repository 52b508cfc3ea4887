from pathlib import Path

from conftest import CHAIN, faulty, run, run_json, status_of, write


def test_reduce_on_a_target():
    result = run_json("reduce", write("a.sf", CHAIN), "--target", faulty("wrong"), "--out", "out")
    assert (result["ops_before"], result["ops"]) == (3, 1)
    assert "sin(x0)" in Path(result["case"]).read_text()
    assert Path(result["report"]).read_text().startswith("# Wrong values from sin\n")
    assert status_of(result["repro"]) == 1

    write(result["case"], CHAIN.replace("sin", "cos"))
    assert status_of(result["repro"]) == 0
    write(result["case"], "garbage")
    assert status_of(result["repro"]) == 125


def test_reduce_with_a_test_command():
    result = run_json("reduce", write("a.sf", CHAIN), "--test", "grep -q sum {} && grep -q neg '{}'", "--out", "out")
    assert result["ops"] == 2
    assert status_of(result["repro"]) == 1


def test_reduce_refuses_what_it_cannot_deliver():
    case = write("case.sf", CHAIN)
    assert "nothing to reduce" in run("reduce", case, "--out", "out", status=2).stderr
    assert "must exit 0" in run("reduce", case, "--test", "false {}", "--out", "out", status=2).stderr
    assert "empty program" in run("reduce", case, "--test", "true {}", "--out", "out", status=2).stderr
    assert "would overwrite" in run("reduce", case, "--test", "grep sin {}", "--out", ".", status=2).stderr
    assert Path(case).read_text() == CHAIN


def row(ops):
    """Negations in a row, with one `sin` among them."""
    nodes = "".join(f"v{i + 1} = {'sin' if i == ops // 3 else 'neg'}(v{i})\n" for i in range(ops))
    return write("row.sf", f"shapefuzz 1\nsize n\ninput v0: f32[n, 3]\n{nodes}return v{ops}\ncall n=7\nv0 = 0.5\n")


def test_jobs_do_not_change_the_result():
    results = [run_json("reduce", row(90), "--target", faulty("throw"), "--out", jobs, "--jobs", jobs) for jobs in "13"]
    alone, together = ((Path(result["case"]).read_text(), result["queries"]) for result in results)
    assert alone == together


def test_a_killed_reduction_resumes(monkeypatch):
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))  # A killed run cannot clean up.
    # The test's parent is shapefuzz.
    script = "echo >> asked; [ $(wc -l < asked) = 6 ] && kill -9 $PPID; wc -l < {} >> sizes; grep -q sin {}"
    command = ["reduce", row(400), "--test", script, "--out", "out"]
    run(*command, status=-9)
    (best,) = Path("out/progress").glob("*.sf")
    lines = best.read_text().count("\n")
    assert lines < 200

    Path("sizes").unlink()
    result = run_json(*command)
    assert (result["resumed"], result["ops"]) == (True, 1)
    assert max(map(int, Path("sizes").read_text().split()[2:])) <= lines
    assert not Path("out/progress").exists()


def test_a_flaky_failure_is_reduced():
    every_third_time = "grep -q sin {} && echo >> seen && [ $(($(wc -l < seen) % 3)) = 0 ]"
    result = run_json("reduce", row(20), "--test", every_third_time, "--out", "out")
    assert (result["flaky"], result["ops"]) == (True, 1)

    result = run_json("reduce", row(20), "--target", faulty("flaky"), "--out", "out")
    assert (result["flaky"], result["confirmed"], result["ops"]) == (True, True, 1)


def test_a_reduced_hang_states_the_full_timeout():
    result = run_json("reduce", write("a.sf", CHAIN), "--target", faulty("hang"), "--timeout", "0.7s", "--out", "out")
    assert result["ops"] == 1
    assert "within 0.7 s" in result["title"]
