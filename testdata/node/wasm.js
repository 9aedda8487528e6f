// Arguments: a module, or two that take turns; then the seconds to run, or "block".
const fs = require("fs");
const files = process.argv.slice(2, -1).map((file) => fs.readFileSync(file));
const last = process.argv.at(-1);

function report() {
  if (last !== "block") return;
  fs.writeSync(1, "ready\n");
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

const load = (bytes) => new WebAssembly.Instance(new WebAssembly.Module(bytes), { env: { report } }).exports.churn;

function drive(churn, end) {
  do churn(1, 200000); while (Date.now() < end);
}
function viaApple() { drive(load(files[0]), Date.now() + 10); }
function viaBerry() { drive(load(files[1]), Date.now() + 10); }

const end = Date.now() + 1000 * Number(last);
if (files.length === 1) drive(load(files[0]), end);
while (files.length === 2 && Date.now() < end) {
  if (Math.random() < 0.5) viaApple(); else viaBerry();
  gc();
}
