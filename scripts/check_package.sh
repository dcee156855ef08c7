#!/usr/bin/env bash
# Installs the committed tree as a wheel, an sdist or from a git URL, each in a clean environment outside
# the checkout, and runs the demo there. Needs Linux. Usage: scripts/check_package.sh [wheel] [sdist] [git]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"

git clone -q "$checkout" source
python3 -m venv tools
tools/bin/pip install -q --no-compile auditwheel build patchelf
tools/bin/python -m build --sdist --outdir dist source >build.log 2>&1 || { cat build.log; exit 1; }

for kind in "${@:-wheel}"; do
    case $kind in
        wheel)
            tools/bin/pip wheel -q --no-deps -w dist dist/*.tar.gz
            # auditwheel fails if no manylinux tag fits, and bundles any library that manylinux lacks.
            PATH="$PWD/tools/bin:$PATH" auditwheel repair -w wheelhouse dist/*.whl
            target=$(echo wheelhouse/*.whl)
            if python3 -m zipfile -l "$target" | grep '^fastvec\.libs/'; then
                echo "the extension modules link to the libraries above; expected only the C library" >&2
                exit 1
            fi
            ;;
        sdist) target=$(echo dist/*.tar.gz) ;;
        git) target="git+file://$checkout" ;;
        *) echo "unknown kind: $kind" >&2; exit 2 ;;
    esac
    python3 -m venv "$kind"
    "$kind/bin/pip" install -q --no-compile "$target"
    "$kind/bin/fastvec" --version
    "$kind/bin/fastvec" demo
    ls "$kind"/lib/*/site-packages/fastvec/{py.typed,_core.pyi} >/dev/null
done
