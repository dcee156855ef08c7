#!/usr/bin/env bash
# Builds a copy of the tree under AddressSanitizer and UBSan, and runs the tests of native code in it.
# Arguments replace that list of tests. Needs Linux, GCC, and the build and test requirements in $PYTHON.
set -euo pipefail

cd "$(dirname "$0")/.."
python=$("${PYTHON:-python}" -c 'import sys; print(sys.executable)')
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
mkdir "$work_directory/tree"
git ls-files -z --cached --others --exclude-standard | tar --null -T - --ignore-failed-read -c | tar -x -C "$work_directory/tree"
cd "$work_directory/tree"

sanitizers="-fsanitize=address,undefined -fno-sanitize-recover=all"
CC=gcc LDFLAGS=$sanitizers "$python" - "$sanitizers" <<'PYTHON' > build.log 2>&1 || { cat build.log; exit 1; }
import os, runpy, sys
from Cython.Build import cythonize
from setuptools import setup

build_config = runpy.run_path("setup.py")
# Later flags take precedence. -O1 compiles several times faster than -O3.
build_config["COMMON_FLAGS"] += ["-O1", "-g1", "-fno-omit-frame-pointer", *sys.argv[1].split()]
setup(
    ext_modules=cythonize(build_config["create_extensions"](), **build_config["CYTHON_OPTIONS"]),
    script_args=["build_ext", "--inplace", f"--parallel={os.cpu_count()}"],
)
PYTHON

# Python itself is not instrumented: the runtime must load first, and libstdc++ with it for SciPy's exceptions.
# PYTHONMALLOC gives each small buffer its own red zones. Python frees little at exit, so leak detection is off.
run_sanitized() {
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
    PYTHONMALLOC=malloc PYTHONPATH=$PWD "$python" "$@"
}
run_sanitized -c 'import os, fastvec._native.cpu as m; assert m.__file__.startswith(os.getcwd()), "not testing the copy"'
[ $# -gt 0 ] || set -- tests/{training,models,text,vectors,scale,accelerate} tests/replicas/test_merging.py \
    tests/counts/test_{glove,vectorizer}.py tests/evaluate/test_{analogies,pooling,tables}.py \
    --deselect tests/training/test_structure.py::test_small_vocabulary  # Its 54 models take minutes under ASan.
# A report ends the process, and would be lost if pytest captured the file descriptors.
run_sanitized -m pytest -q --capture=sys "$@"
