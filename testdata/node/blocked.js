// Prints its own stack and blocks there, under interpreted, baseline, optimized and inlined frames.
'use strict';
const fs = require('fs');

Error.stackTraceLimit = Infinity;
const cell = new Int32Array(new SharedArrayBuffer(4));
let warm = false;

function block() {
  if (warm) fs.writeSync(1, `${new Error().stack}\nready\n`), Atomics.wait(cell, 0, 0);
}

function inlined(x) {
  if (x % 1000 === 0) Reflect.apply(block, null, cell.length > 1 ? [x] : []);
  return x + 1;
}

const optimized = (x) => inlined(x) + 1;

class Lukewarm {
  constructor(x) {
    this.é = optimized(x);
  }
}

for (let i = 0; i < 30_000_000; i++) optimized(i);
for (let i = 0; i < 300; i++) new Lukewarm(i);
warm = true;
setTimeout(function cold() {
  [0].forEach((x) =>
    JSON.parse('0', () => new Lukewarm(x)));
});
