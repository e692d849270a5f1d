#!/bin/bash
# Prints the folder of a test environment, building it first unless it was built from these same inputs.
# They hold only what gputui needs, not gputui, so every checkout can share them.
set -euo pipefail
cd "$(dirname "$0")/.."
name=$1
folder=${GPUTUI_TEST_ENVIRONMENTS:-${XDG_CACHE_HOME:-$HOME/.cache}/gputui-tests}/$name

listed() { sed -n "/^$1 = \[/,/^]/s/^    \"\(.*\)\",/\1/p" pyproject.toml; }
from_conda() { micromamba create -q -y --no-pyc -p "$1" -c conda-forge --override-channels "${@:2}"; }
# Python compiles what is imported, which is a small part of PyTorch and TensorFlow.
install() { "$folder/bin/python" -m pip install -q --no-compile "$@"; }
# Collecting garbage, as PyTorch is imported and at the exit, would take half of a tiny trainer's time.
collect_seldom() {
    local packages
    packages=$("$folder/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    echo 'import atexit, gc; gc.set_threshold(1_000_000); atexit.register(gc.freeze)' >"$packages/seldom.pth"
}

build() {
    case $name in
        conda-newest) from_conda "$folder" python pip ;;
        old-torch)
            from_conda "$folder" python=3.12 pip conda pytorch-cpu=2.5.1
            from_conda "$folder/oldest-python" python=3.8 # that a job may use
            collect_seldom
            return # only jobs run in it
            ;;
        lowest)
            from_conda "$folder" python=3.10 pip
            from_conda "$folder/old-sqlite" --no-deps sqlite=3.26.0 # RHEL 8's
            cp --remove-destination "$folder/old-sqlite/lib/libsqlite3.so.0" "$folder/lib/"
            "$folder/bin/python" -c 'import sqlite3; assert sqlite3.sqlite_version == "3.26.0"'
            ;;
        stack)
            "${PYTHON:-python3}" -m venv "$folder"
            install -r tests/stack/requirements.txt
            install --no-deps sweeps # W&B's own search, which asks for an older NumPy than it needs
            install --no-deps --target "$folder/old-pynvml" pynvml==11.4.1
            # Apart, since PyTorch writes its event files in another way where it finds TensorFlow.
            install --target "$folder/keras" tensorflow-cpu
            # Lightning imports these wherever it finds them, which doubles the time that it takes to start.
            packages=$(echo "$folder"/lib/python3*/site-packages)
            mkdir "$folder/transformers" "$folder/scipy"
            mv "$packages"/transformers* "$folder/transformers"
            mv "$packages"/{scipy,sklearn,scikit_learn}* "$folder/scipy"
            collect_seldom
            ;;
        *) echo "no such environment: $name" >&2 && exit 2 ;;
    esac
    # shellcheck disable=SC2046
    install $(dependencies) $(listed test)
    # The tests put their own checkout on PYTHONPATH.
    printf '#!/bin/sh\nexec "%s" -m gputui "$@"\n' "$folder/bin/python" >"$folder/bin/gputui"
    chmod +x "$folder/bin/gputui"
}

dependencies() {
    if [ "$name" = lowest ]; then listed dependencies | sed 's/>=/==/; s/,.*//'; else listed dependencies; fi
}

# The month is among the inputs, so that "newest" does not grow old.
inputs=$({ date +%Y-%m; dependencies; listed test; cat "tests/environment.sh" tests/stack/requirements.txt; } | sha256sum)
if [ "$(cat "$folder/.inputs" 2>/dev/null)" != "$inputs" ]; then
    echo "building $folder" >&2
    rm -rf "$folder"
    mkdir -p "$(dirname "$folder")"
    build >&2
    echo "$inputs" >"$folder/.inputs"
fi
echo "$folder"
