import subprocess
import sys

STEP = "from offbeat.kernels.compile import kernel_step\n@kernel_step\ndef step():\n    return {}\n"
CALLER = (
    "from offbeat.kernels.compile import kernel\nfrom lender import step\n"
    "@kernel\ndef call():\n    return step()\nprint(call())\n"
)


def test_a_cached_kernel_follows_a_change_in_another_file(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    for value in "1", "22":
        (tmp_path / "lender.py").write_text(STEP.format(value))
        printed = subprocess.check_output([sys.executable, "caller.py"], cwd=tmp_path, text=True)
        assert printed.strip() == value
