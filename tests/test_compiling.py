"""Compiled code on disk saves time, and can never change an answer or break a fit."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tacitfit
from tacitfit._compiling import disk
from tacitfit._compiling.interrupts import deferring_interrupts

CALLEE = """
from tacitfit._compiling import lean_inner
@lean_inner
def constant():
    return {}
"""
CALLER = """
from tacitfit._compiling import lean_kernel
from tacitfit.callee import constant
@lean_kernel
def answer():
    return constant()
"""
ASK = "from tacitfit.caller import answer; print(answer(), len(answer.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    """A stand-in for the package, with its real compiler and two kernels in different files."""
    folder = tmp_path / "tacitfit"
    folder.mkdir()
    (folder / "_compiling").symlink_to(Path(tacitfit.__file__).with_name("_compiling"))
    for name, text in {"__init__": "", "callee": CALLEE.format(1), "caller": CALLER}.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def ask(package, **environment):
    """The kernel's answer in a new process, and whether it came from the cache."""
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", ASK]
    printed = subprocess.check_output(command, cwd=package.parent, env=inherited | environment)
    return tuple(map(int, printed.split()))


def test_an_upgrade_of_a_callee_never_runs_old_code(package):
    assert [ask(package), ask(package)] == [(1, 0), (1, 1)]
    (package / "callee.py").write_text(CALLEE.format(2))
    assert ask(package) == (2, 0)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_cache_is_made_again(package, suffix):
    ask(package)
    (file,) = package.glob(f"__pycache__/*.{suffix}")
    file.write_bytes(file.read_bytes()[:40])
    assert [ask(package), ask(package)] == [(1, 0), (1, 1)]


def test_it_runs_with_no_writable_folder(package):
    (blocked := package / "__pycache__").write_text("a file, under which not even root can write")
    assert ask(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (1, 0)


def test_ctrl_c_waits_for_the_compiler_and_is_then_raised():
    finished = []

    def compile_function(signature):
        signal.raise_signal(signal.SIGINT)
        finished.append(signature)

    with pytest.raises(KeyboardInterrupt):
        deferring_interrupts(compile_function, "signature")
    assert finished == ["signature"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_terminal_is_told_once_why_it_waits(is_terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    for _ in range(2):
        disk._announce(f"advice for {is_terminal}")
    assert stream.getvalue().count("compiling for this machine") == is_terminal


def test_the_package_imports_with_numba_turned_off_and_a_fit_says_why_it_cannot_run():
    script = "from tacitfit import *; SparseRegressor().fit(*datasets.make_sparse_problem(20, 5, 1)[:2])"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].startswith("RuntimeError: tacitfit fits with compiled code")
