"""Installing and removing the patch, and `python -m fastvec.accelerate`."""

import functools
import multiprocessing
import signal
import subprocess
import sys
import zipfile

import pytest
from models.topics import SENTENCES, SMALL

import fastvec

REPORT = """
import atexit, pickle, sys
class Payload: pass
atexit.register(lambda: print(len(pickle.dumps(Payload())) > 0))
print(__name__, __file__, __package__ or None, sys.argv, sys.path, "numpy" in sys.modules)
sys.exit(3)
"""
TRAIN = """
import gensim
model = gensim.models.Word2Vec([["a", "b"] * 500] * 100, epochs=10**6, sample=0)
"""


def run_python(directory, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=directory, capture_output=True, text=True)


def test_unpatch_restores_every_attribute_after_patching_twice(gensim):
    classes = gensim.models.Word2Vec, gensim.models.Doc2Vec, gensim.models.fasttext.FastTextKeyedVectors
    originals = [dict(vars(each)) for each in classes]
    fastvec.patch_gensim()
    fastvec.patch_gensim()
    changed = {
        name
        for each, original in zip(classes, originals, strict=True)
        for name, value in vars(each).items()
        if value is not original[name]
    }
    fastvec.unpatch_gensim()
    fastvec.unpatch_gensim()
    assert "train" in changed and {name for name in changed if name[0] == "_"} == {"__init__"}
    assert [dict(vars(each)) for each in classes] == originals


def test_unpatch_keeps_the_wrapper_of_another_library(models, caplog):
    patched = models.Word2Vec.train
    with pytest.MonkeyPatch.context() as patch:
        wrapper = functools.wraps(patched)(lambda *arguments, **keywords: patched(*arguments, **keywords))
        patch.setattr(models.Word2Vec, "train", wrapper)
        fastvec.unpatch_gensim()
        models.Word2Vec(SENTENCES, **SMALL)
        assert models.Word2Vec.train is wrapper and "trains on" not in caplog.text


def train_in_child(connection):
    import gensim

    connection.send(gensim.models.Word2Vec(SENTENCES, **SMALL).wv.vectors)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child_is_accelerated(accelerated):
    expected, (receiver, sender) = accelerated.Word2Vec(SENTENCES, **SMALL), multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=train_in_child, args=[sender])
    child.start()
    sender.close()
    assert (receiver.recv() == expected.wv.vectors).all()
    child.join()


@pytest.mark.parametrize(
    "target", [["sub/script.py"], ["-m", "sub.script"], ["-m", "sub"], ["sub"], ["app.zip"]]
)
def test_program_sees_what_python_gives_it(target, tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("script.py", "__main__.py"):
        (tmp_path / "sub" / name).write_text(REPORT)
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("__main__.py", REPORT)
    arguments = [*target, "-v", "--help", "-m", "--", "a b"]
    actual, expected = (
        run_python(tmp_path, *prefix, *arguments) for prefix in (["-m", "fastvec.accelerate"], [])
    )
    assert (actual.returncode, actual.stdout) == (3, expected.stdout) and expected.stdout.endswith(
        "False\nTrue\n"
    )


@pytest.mark.parametrize("target", [[], ["missing.py"], ["-m", "missing.module"]])
def test_missing_program_is_a_usage_error(target, tmp_path):
    result = run_python(tmp_path, "-m", "fastvec.accelerate", *target)
    assert result.returncode == 2 and "error:" in result.stderr and "Traceback" not in result.stderr


def test_spawned_child_finds_the_functions_of_the_script(tmp_path):
    (tmp_path / "script.py").write_text(
        "import multiprocessing\n"
        "def double(value): return 2 * value\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool: print(pool.map(double, [4]))\n"
    )
    assert run_python(tmp_path, "-m", "fastvec.accelerate", "script.py").stdout == "[8]\n"


def test_other_major_version_is_left_alone(tmp_path):
    (tmp_path / "gensim.py").write_text("__version__ = '3.8.3'")
    (tmp_path / "script.py").write_text("import gensim; print(gensim.__version__)")
    result = run_python(tmp_path, "-m", "fastvec.accelerate", "script.py")
    assert result.stdout == "3.8.3\n" and result.stderr.endswith("gensim's version is 3.8.3; expected 4.x\n")


def test_absent_gensim_logs_one_line(monkeypatch, get_fallbacks):
    monkeypatch.setitem(sys.modules, "gensim", None)
    fastvec.patch_gensim()
    fallbacks = get_fallbacks()
    fastvec.unpatch_gensim()
    assert fallbacks == ["not accelerated: gensim is not installed"]


def test_script_is_accelerated_and_ends_on_ctrl_c(gensim, tmp_path):
    (tmp_path / "script.py").write_text(TRAIN)
    command = [sys.executable, "-m", "fastvec.accelerate", "-v", "script.py"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("Word2Vec trains on" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.stderr.read().endswith("KeyboardInterrupt\n") and process.wait() == -signal.SIGINT
        finally:
            process.kill()


def test_earlier_wrapper_of_another_library_is_not_bypassed(gensim, monkeypatch, get_fallbacks):
    results, train = [], gensim.models.Word2Vec.train
    wrapper = functools.wraps(train)(
        lambda *arguments, **keywords: results.append(train(*arguments, **keywords))
    )
    monkeypatch.setattr(gensim.models.Word2Vec, "train", wrapper)
    fastvec.patch_gensim()
    try:
        gensim.models.Word2Vec(SENTENCES, **SMALL)
    finally:
        fastvec.unpatch_gensim()
    assert results == [(24_000, 24_000)] and len(get_fallbacks()) == 1
