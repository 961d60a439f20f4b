"""Plants each of these faults in a copy of the prover, and says whether the tests catch it.

cd tests && python -m proofs.planted [NUMBER...]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TESTS = ("intervals", "functions", "properties", "differences", "vnnlib", "hard_cases", "generated", "curves")

# The module, some of its text, and what takes its place.
FAULTS = [
    ("bounds/intervals", "np.where(lost >= 0, total, np.nextafter(total, -np.inf))", "total"),
    ("bounds/intervals", "np.where(lost <= 0, product, np.nextafter(product, np.inf))", "product"),
    ("bounds/intervals", "np.fmin(high, np.inf)", "np.nan_to_num(high)"),
    ("bounds/linear", "sizes * self._rounding + self._underflow", "sizes * 0"),
    ("bounds/linear", "1e-300 if has_tiny else 0.0", "0.0"),
    ("bounds/linear", " & (sizes < 2.0**20)", " & (sizes >= 0)"),
    ("bounds/curves", "ACCURACY = 2.0**-40", "ACCURACY = 0.0"),
    ("bounds/curves", "np.union1d(self._breaks, turns)", "self._breaks"),
    ("bounds/curves", ", function.bends(**parameters)]", "]"),
    ("bounds/curves", "corners, _with_neighbours(self._jumps)", "corners, self._jumps"),
    ("bounds/curves", "np.minimum(lowest, below), np.maximum(highest, above)", "lowest, highest"),
    ("bounds/curves", "(u.high - u.low < self._period) & ", ""),
    ("bounds/curves", "np.where(down, -np.inf, low)", "low"),
    ("bounds/functions", "rest[1].max(axis=0)", "rest[1].min(axis=0)"),
    ("bounds/functions", "moves[0] - values * (values * moves[0]).mean()", "moves[0]"),
    ("bounds/functions", "(total.low > 0) | (total.high < 0)", "total.low <= total.high"),
    ("bounds/graph", "either_way and index in self.before_jump", "False"),
    ("bounds/graph", "op.width - 1, context", "max(op.width - 2, 0), context"),
    ("bounds/propagation", "self._plan.rounding * _dot(np.abs(coefficients)", "0 * _dot(np.abs(coefficients)"),
    ("bounds/propagation", " + self._plan.rounding * _size(terms)", ""),
    ("bounds/propagation", "np.where(np.isfinite(total), total, np.inf)", "np.nan_to_num(total)"),
    ("bounds/propagation", "sizes += own * slope", "sizes = own * slope"),
    ("bounds/propagation", "(partner.step, own * paired)", "(partner.step, own)"),
    ("bounds/pruning", ".magnitude > 0", ".magnitude > 0.1"),
    ("domain", "(number | empty).where(low[:, CHOICE] == 0, empty)", "number"),
    ("domain", "(first <= choice) & (choice <= last)", "(first <= choice) & (choice < last) | (first == choice)"),
    ("domain", " + slopes * (numbers - middle)", ""),
    ("branching", "cut, cut + is_choice", "cut, np.minimum(cut + is_choice + 1e-3, high[rows, kind, columns])"),
    ("branching", "problem.give_up(boxes[is_point])", "pass"),
    ("branching", " and not self.domain.outside_transforms()", ""),
    ("branching", "problem.give_up(pool.take(np.flatnonzero(is_done)))", "pool.take(np.flatnonzero(is_done))"),
    ("outcomes", "self.strict & (highest == limits)", "highest == limits"),
    ("outcomes", "np.minimum(found.low, computed)", "computed"),
    ("outcomes", "is_settled &= bounds.is_defined[:, None]", "pass"),
    ("outcomes", "slopes[..., self.plan.labels] = 0.0", "pass"),
    ("outcomes", "* (1 + ROUNDING)", "* 0.5"),
    ("trends", "np.sign(own.low), np.sign(own.high)", "own.low * 0 + 1, own.low * 0 + 1"),
    ("properties", "_SOFTMAX_DOUBT = 1e-10", "_SOFTMAX_DOUBT = 0.0"),
    ("properties", "is_softmax and sign > 0", "is_softmax"),
    ("properties", "strict=i < rival", "strict=True"),
    ("vnnlib", '(word == "and") != negated', 'word == "and"'),
]


def is_caught(module, text, fault):
    with tempfile.TemporaryDirectory() as folder:
        for name in ("nnspec", "tests", "models", "schemas"):
            shutil.copytree(ROOT / name, Path(folder, name))
        shutil.copy(ROOT / "pyproject.toml", folder)
        path = Path(folder, "nnspec", "proofs", f"{module}.py")
        if text not in path.read_text():
            sys.exit(f"{module} no longer has the text {text!r}")
        path.write_text(path.read_text().replace(text, fault))
        first = sorted(TESTS, key=lambda name: not module.endswith(name))
        files = [f"tests/proofs/test_{name}.py" for name in first]
        command = [sys.executable, "-m", "pytest", "-qx", *files]
        done = subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": folder}, capture_output=True)
        return done.returncode == pytest.ExitCode.TESTS_FAILED


if __name__ == "__main__":
    missed = 0
    for number in map(int, sys.argv[1:]) if sys.argv[1:] else range(len(FAULTS)):
        caught = is_caught(*FAULTS[number])
        missed += not caught
        print(number, "caught" if caught else "MISSED", *FAULTS[number][:2], flush=True)
    sys.exit(bool(missed))
