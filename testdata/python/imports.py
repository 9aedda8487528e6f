"""Imports two modules again and again. The code of each is freed as soon as it has run."""
import pathlib
import sys
import tempfile
import time

with tempfile.TemporaryDirectory() as folder:
    pathlib.Path(folder, "brief_outer.py").write_text("x = 1\ny = 2\nimport brief_inner\nz = 3\n")
    pathlib.Path(folder, "brief_inner.py").write_text("for i in range(20000):\n    pass\n")
    sys.path.insert(0, folder)
    end = time.time() + float(sys.argv[-1])
    while time.time() < end:
        import brief_outer
        del sys.modules["brief_outer"], sys.modules["brief_inner"]
