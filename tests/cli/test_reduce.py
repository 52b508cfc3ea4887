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
