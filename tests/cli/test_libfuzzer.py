import json
import shutil
import subprocess
from pathlib import Path

from conftest import BIN, CHAIN, status_of


def libfuzzer(*arguments):
    command = ["bin/shapefuzz", "libfuzzer", "--json", "--seed", "1", "--corpus", "corpus", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def install(program=None):
    Path("bin").mkdir()
    shutil.copy(BIN / "shapefuzz", "bin")
    if program:
        Path("bin/shapefuzz-libfuzzer").symlink_to(BIN / program)


def test_an_overflow_in_a_kernel_is_caught_reduced_and_filed():
    install("overflowing-kernel")
    inputs = Path("corpus/libfuzzer/graph")
    inputs.mkdir(parents=True)
    (inputs / "seed").write_text(CHAIN.replace("sin", "exp"))
    result = libfuzzer("graph", "--time", "1s")
    assert result.returncode == 1, result.stderr
    finding = json.loads(result.stdout)["findings"][0]
    assert "heap-buffer-overflow" in finding["title"]
    assert finding["ops"] == 1
    assert "= exp(" in Path(finding["case"]).read_text()
    assert status_of(finding["repro"]) == 1


def test_the_readers_run_on_seeds_and_their_mutations():
    install("overflowing-kernel")
    lines = [json.loads(line) for line in libfuzzer("text", "onnx", "--time", "1s").stdout.splitlines()]
    assert [line["entry"] for line in lines] == ["text", "onnx"]
    assert all(line["runs"] > 0 and line["findings"] == [] for line in lines)


def test_a_missing_program_is_named():
    install()
    result = libfuzzer("text")
    assert (result.returncode, "make libfuzzer" in result.stderr) == (125, True)
