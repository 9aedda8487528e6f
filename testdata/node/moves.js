// Collects below functions whose code is then moved, and makes others that take its place. Only nest
// calls waitingN, and only drive calls runningN.
'use strict';

const ballast = Array.from({ length: 150000 }, (_, i) => ({ i, text: `x${i}` })); // makes a collection long
let made = 0;
const make = (kind) => new Function(`return function ${kind}${made++}(callee, argument) { return callee(argument) + 1; }`)();

function collect() { gc(); return ballast.length; }
function nest(depth) { return depth ? make('waiting')(nest, depth - 1) : collect(); }
function leaf() { return 1; }
function drive(functions) {
  for (let round = 0; round < 1500; round++) {
    for (let i = 0; i < functions.length; i++) functions[i](leaf, 0);
  }
}

for (const end = Date.now() + 1000 * Number(process.argv.at(-1)); Date.now() < end;) {
  nest(300);
  drive(Array.from({ length: 1500 }, () => make('running')));
}
